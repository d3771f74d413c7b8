#pragma once

#include <absl/functional/any_invocable.h>

#include <concepts>
#include <cstdint>
#include <utility>

#include "trpc/runtime/actor/actor_ref.h"
#include "trpc/runtime/clock.h"

namespace trpc {

namespace internal {
class Directory;
}  // namespace internal

// Names one timer of one actor. No timer has the default value.
enum class TimerId : uint64_t {};

// The base of every actor: an object that is reached only through messages and so needs no lock. It handles one
// message at a time, to the end, even if the handler waits or returns a future. An exception fails only that message.
//
// The protected functions are for the actor's own handlers, timers and hooks, and not yet for its constructor.
class Actor {
 public:
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

 protected:
  Actor() = default;

  // Before the first message. If it throws, the actor stops without OnStop().
  virtual void OnStart() {}
  // After the last message, if OnStart() has run. It may still send.
  virtual void OnStop() {}

  // Self(this) is the actor's own address.
  template <std::derived_from<Actor> T>
  static ActorRef<T> Self(T* self) {
    return ActorRef<T>(&static_cast<Actor*>(self)->cell());
  }

  // Stops the actor once the current handler has ended.
  void StopSelf();

  // Each of these runs `callback` as a message of the actor's, unless it is cancelled or the actor stops first.
  template <std::invocable Callback>
  TimerId RunAfter(Duration delay, Callback callback) {
    return StartTimer(delay, Duration::zero(), AsHandler(std::move(callback)));
  }
  // The period must be positive. The ticks do not drift; those that pass while one is queued or running are skipped.
  template <std::invocable Callback>
  TimerId RunEvery(Duration period, Callback callback) {
    TRPC_CHECK(period > Duration::zero(), "a timer's period must be positive");
    return StartTimer(period, period, AsHandler(std::move(callback)));
  }
  // Returns whether a run was still to come. None starts after this, even one that is already in the mailbox.
  bool CancelTimer(TimerId id);

 private:
  friend class internal::Cell;
  friend class internal::Directory;

  template <typename Callback>
  static auto AsHandler(Callback callback) {
    return [callback = std::move(callback)]() mutable { static_cast<void>(internal::RunHandler(callback)); };
  }
  TimerId StartTimer(Duration delay, Duration period, absl::AnyInvocable<void()> callback);
  internal::Cell& cell();
  void Begin();
  void End();

  internal::Cell* cell_ = nullptr;
  bool started_ = false;
};

}  // namespace trpc
