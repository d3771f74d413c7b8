#pragma once

// What a future shares with its producer. One atomic word says who owns it, so there is no lock and no count:
//
//   pending <-> a listener    the consumer's Listen() and Unlisten()
//   pending  -> released      the consumer's Release(); the producer will destroy the state
//   any      -> ready         the producer's Publish(), after which only the consumer touches the state

#include <atomic>
#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/resume_point.h"
#include "trpc/runtime/task.h"
#include "trpc/runtime/trace_id.h"

namespace trpc::internal {

// T, or a stand-in for void.
template <typename T>
using Stored = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

// Logs an exception that has nowhere else to go. `source` says where it came from.
void ReportUncollected(const char* source, const std::exception_ptr& exception) noexcept;

class FutureListener {
 public:
  // Runs on the producer's stack, so it neither waits nor calls user code there. It may end the listener's life.
  virtual void Notify() noexcept = 0;

 protected:
  ~FutureListener() = default;
};

class FutureStateBase : public Pooled {
 public:
  FutureStateBase() = default;
  FutureStateBase(const FutureStateBase&) = delete;
  FutureStateBase& operator=(const FutureStateBase&) = delete;
  virtual ~FutureStateBase() {
    if (exception_ && !broken_) ReportUncollected("a dropped future", exception_);
  }

  // The producer stores an outcome, then publishes it.
  void StoreException(std::exception_ptr exception) { exception_ = std::move(exception); }
  void Publish() noexcept {
    const uintptr_t before = word_.exchange(kReady, std::memory_order_acq_rel);
    if (before == kReleased) {
      delete this;
    } else if (before != kPending) {
      reinterpret_cast<FutureListener*>(before)->Notify();  // NOLINT(performance-no-int-to-ptr)
    }
  }
  // Publishes a BrokenPromise.
  void Break() noexcept;

  // The rest is for the consumer.
  bool ready() const { return word_.load(std::memory_order_acquire) == kReady; }
  // False if the state is already ready; the listener is then not notified.
  bool Listen(FutureListener& listener) { return Replace(kPending, reinterpret_cast<uintptr_t>(&listener)); }
  // False if it is too late: the listener has been or is about to be notified.
  bool Unlisten(FutureListener& listener) { return Replace(reinterpret_cast<uintptr_t>(&listener), kPending); }
  bool WaitUntil(TimePoint deadline);
  // These two need the state to be ready.
  bool failed() const { return static_cast<bool>(exception_); }
  std::exception_ptr TakeException() { return std::exchange(exception_, nullptr); }

  void Release() noexcept {
    if (!ready()) {
      OnUnwanted();
      if (Replace(kPending, kReleased)) return;
    }
    delete this;
  }

 private:
  static constexpr uintptr_t kPending = 0;
  static constexpr uintptr_t kReady = 1;
  static constexpr uintptr_t kReleased = 2;

  // Lets a producer publish early when the consumer has lost interest.
  virtual void OnUnwanted() noexcept {}

  bool Replace(uintptr_t expected, uintptr_t desired) {
    return word_.compare_exchange_strong(expected, desired, std::memory_order_acq_rel, std::memory_order_acquire);
  }

  std::atomic<uintptr_t> word_ = kPending;
  std::exception_ptr exception_;
  bool broken_ = false;  // A promise and a future that are both dropped are not worth a log line.
};

template <typename T>
class FutureState : public FutureStateBase {
 public:
  template <typename... Args>
  void StoreValue(Args&&... args) {
    value_.emplace(std::forward<Args>(args)...);
  }

  // Stores what `function` returns or throws.
  template <typename Function>
  void StoreResultOf(Function&& function) noexcept {
    try {
      if constexpr (std::is_void_v<T>) {
        std::forward<Function>(function)();
      } else {
        StoreValue(std::forward<Function>(function)());
      }
    } catch (...) {
      StoreException(std::current_exception());
    }
  }

  T Take() {
    if (failed()) std::rethrow_exception(TakeException());
    if constexpr (!std::is_void_v<T>) return std::move(*value_);
  }

 private:
  std::optional<Stored<T>> value_;
};

// A task that runs once a state is ready: at the resume point of whoever scheduled it, else at the producer's, else,
// between two plain threads, on the producer's thread after any continuation that is already running there.
class Continuation : public Task, private FutureListener {
 public:
  // False, with nothing scheduled, if the state is already ready.
  bool RunWhenReady(FutureStateBase& state) {
    resume_ = ResumePoint::Here();
    return state.Listen(*this);
  }
  void RunAfter(FutureStateBase& state) {
    if (!RunWhenReady(state)) Notify();
  }

 protected:
  ~Continuation() = default;
  // That of the task that made it, for Run to work under.
  const TraceId& trace_id() const { return trace_id_; }

 private:
  void Notify() noexcept final;

  ResumePoint resume_;
  TraceId trace_id_ = CurrentTraceId();
};

}  // namespace trpc::internal
