#include "trpc/runtime/task_group.h"

#include <absl/cleanup/cleanup.h>

#include <mutex>

#include "trpc/runtime/check.h"
#include "trpc/runtime/internal/waiter.h"

namespace trpc {
namespace {

void Report(const std::exception_ptr& exception) {
  if (exception) internal::ReportUncollected("a task group's child", exception);
}

}  // namespace

TaskGroup::TaskGroup(Executor& executor, std::stop_token parent)
    : executor_(executor), parent_link_(std::move(parent), CancelGroup{this}) {}

TaskGroup::~TaskGroup() {
  if (state_.load(std::memory_order_acquire) != 0) {
    Cancel();
    WaitUntil(kNever);
  }
  Report(exception_);
}

Status TaskGroup::Wait() {
  WaitUntil(kNever);
  std::unique_lock lock(failure_lock_);
  Status error = std::exchange(error_, {});
  const std::exception_ptr exception = std::exchange(exception_, nullptr);
  lock.unlock();
  if (exception) std::rethrow_exception(exception);
  return error;
}

bool TaskGroup::WaitUntil(TimePoint deadline) {
  size_t state = state_.load(std::memory_order_acquire);
  TRPC_CHECK((state & kWaiting) == 0, "a task group has one waiter at a time");
  internal::Waiter waiter;
  waiter_ = &waiter;
  const absl::Cleanup forget = [this] { waiter_ = nullptr; };
  do {
    if (state == 0) return true;
  } while (!state_.compare_exchange_weak(state, state | kWaiting, std::memory_order_acq_rel));

  if (deadline != kNever) {
    if (waiter.ParkUntil(deadline)) return true;
    if ((state_.fetch_and(~kWaiting, std::memory_order_acq_rel) & kWaiting) != 0) return false;
  }
  waiter.Park();
  return true;
}

void TaskGroup::Start(Task& child) {
  state_.fetch_add(kChild, std::memory_order_relaxed);
  executor_.Post(child);
}

void TaskGroup::Fail(Status error, std::exception_ptr exception) {
  {
    const std::lock_guard lock(failure_lock_);
    if (error_.ok() && !exception_) {
      error_ = std::move(error);
      exception_ = std::exchange(exception, nullptr);
    }
  }
  Report(exception);
  Cancel();
}

void TaskGroup::Leave() {
  constexpr size_t kLastAwaited = kChild | kWaiting;
  size_t state = state_.load(std::memory_order_relaxed);
  while (!state_.compare_exchange_weak(state, state == kLastAwaited ? 0 : state - kChild, std::memory_order_acq_rel)) {
  }
  if (state == kLastAwaited) waiter_->Wake();
}

}  // namespace trpc
