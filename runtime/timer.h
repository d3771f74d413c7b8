#pragma once

#include <absl/functional/any_invocable.h>

#include <memory>
#include <utility>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/executor.h"

namespace trpc {

// Runs a callback later, once or repeatedly, as a task that may wait. Runs never overlap, and an exception from one is
// logged. Every method may be called from any thread, from the callback, and after the runtime is gone: a runtime that
// is stopping may put runs off and does not wait for those still to come.
class Timer {
 public:
  using Callback = absl::AnyInvocable<void()>;

  explicit Timer(Executor& executor = Executor::Here());
  // A timer that was moved from can only be cancelled, assigned to or destroyed.
  Timer(Timer&&) noexcept = default;
  Timer& operator=(Timer&& other) noexcept;
  ~Timer() { Cancel(); }

  // Each of these replaces what the timer was set to do.
  void RunAt(TimePoint due, Callback callback);
  void RunAfter(Duration delay, Callback callback) { RunAt(After(delay), std::move(callback)); }
  // First after one period, which must be positive. The ticks do not drift; those that pass during a run are skipped.
  void RunEvery(Duration period, Callback callback);

  // Returns whether a run was still to come. Waits for a run in progress, unless it is the caller, so afterwards the
  // callback has been destroyed and what it refers to may go too.
  bool Cancel();

 private:
  class Core;
  Core& core() const;

  std::shared_ptr<Core> core_;
};

}  // namespace trpc
