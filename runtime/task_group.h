#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <exception>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/executor.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/internal/fallible.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/spin_lock.h"
#include "trpc/runtime/status.h"
#include "trpc/runtime/trace_id.h"

namespace trpc {

namespace internal {
class Waiter;
}  // namespace internal

// Owns child tasks, none of which outlives it, so they may borrow what was declared before it. The first child to fail
// cancels the group. Cancelling only asks: every child runs, and ends early if it heeds the stop token.
//
// Spawn() and Cancel() may be called from any thread, and by the children. One caller waits at a time.
class TaskGroup {
 public:
  // The group is also cancelled when `parent` is.
  explicit TaskGroup(Executor& executor, std::stop_token parent = {});
  explicit TaskGroup(std::stop_token parent = {}) : TaskGroup(Executor::Here(), std::move(parent)) {}
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;
  // Cancels the children that are left and waits for them. An exception that Wait() did not throw is logged.
  ~TaskGroup();

  // `function` takes a std::stop_token or nothing, and returns void, a Status, or a future of either.
  template <typename Function>
    requires std::invocable<Function&> || std::invocable<Function&, std::stop_token>
  void Spawn(Function function) {
    Start(*new Child<Function>(*this, std::move(function)));
  }

  // For good: children spawned later see it too.
  void Cancel() { stop_.request_stop(); }
  std::stop_token stop_token() const { return stop_.get_token(); }

  // Waits for every child, then returns the first error or throws the first exception, whichever came first.
  // Exceptions after that are logged.
  Status Wait();
  // Whether every child had ended by then. The outcome stays for Wait().
  bool WaitUntil(TimePoint deadline);
  bool WaitFor(Duration timeout) { return WaitUntil(After(timeout)); }

 private:
  template <typename Function>
  class Child final : public Task, public internal::Pooled {
   public:
    Child(TaskGroup& group, Function function) : group_(group), function_(std::move(function)) {}

    void Run() noexcept override {
      const TraceScope scope(trace_id_);
      TaskGroup& group = group_;
      try {
        Status status = internal::CallFallible([this] { return Complete(); });
        if (!status.ok()) group.Fail(std::move(status), nullptr);
      } catch (...) {
        group.Fail({}, std::current_exception());
      }
      delete this;
      group.Leave();
    }

   private:
    auto Call() {
      if constexpr (std::invocable<Function&, std::stop_token>) {
        return function_(group_.stop_token());
      } else {
        return function_();
      }
    }

    auto Complete() {
      if constexpr (internal::kIsFuture<decltype(Call())>) {
        return Call().Get();
      } else {
        return Call();
      }
    }

    TaskGroup& group_;
    Function function_;
    TraceId trace_id_ = CurrentTraceId();
  };

  struct CancelGroup {
    void operator()() const { group->Cancel(); }
    TaskGroup* group;
  };

  static constexpr size_t kWaiting = 1;
  static constexpr size_t kChild = 2;

  void Start(Task& child);
  void Fail(Status error, std::exception_ptr exception);
  void Leave();

  Executor& executor_;
  std::stop_source stop_;
  std::stop_callback<CancelGroup> parent_link_;
  // kChild for each child, plus kWaiting while `waiter_` is to be woken. The last child takes both off in one step,
  // since the group may be gone as soon as this is zero and nobody is parked.
  std::atomic<size_t> state_ = 0;
  internal::Waiter* waiter_ = nullptr;

  internal::SpinLock failure_lock_;
  Status error_;
  std::exception_ptr exception_;
};

}  // namespace trpc
