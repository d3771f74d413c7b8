#pragma once

#include <condition_variable>
#include <utility>

#include "trpc/runtime/sync/internal/wait_list.h"
#include "trpc/runtime/sync/timeout.h"

namespace trpc {

// A std::condition_variable_any that parks the task and not the thread. It wakes in order of arrival and never
// spuriously, though the condition may have changed again by the time the waiter has its lock back.
class ConditionVariable {
 public:
  constexpr ConditionVariable() = default;

  void notify_one() {
    if (!waiters_.has_waiters()) return;
    Locked waiters(waiters_);
    if (!waiters.empty()) waiters.WakeFront();
  }
  void notify_all() {
    if (waiters_.has_waiters()) Locked(waiters_).WakeAll();
  }

  template <typename Lock>
  void wait(Lock& lock) {
    wait_until(lock, kNever);
  }
  template <typename Lock>
  std::cv_status wait_for(Lock& lock, AnyDuration timeout) {
    return wait_until(lock, timeout.FromNow());
  }
  template <typename Lock>
  std::cv_status wait_until(Lock& lock, AnyTimePoint deadline) {
    const bool notified = UnlockAndWait(lock, deadline.get());
    lock.lock();
    return notified ? std::cv_status::no_timeout : std::cv_status::timeout;
  }

  // These wait until `ready()`. The timed ones return its last result.
  template <typename Lock, typename Predicate>
  void wait(Lock& lock, Predicate ready) {
    while (!ready()) wait(lock);
  }
  template <typename Lock, typename Predicate>
  bool wait_for(Lock& lock, AnyDuration timeout, Predicate ready) {
    return wait_until(lock, timeout.FromNow(), std::move(ready));
  }
  template <typename Lock, typename Predicate>
  bool wait_until(Lock& lock, AnyTimePoint deadline, Predicate ready) {
    while (!ready()) {
      if (wait_until(lock, deadline) == std::cv_status::timeout) return ready();
    }
    return true;
  }

 private:
  using Locked = internal::WaitList::Locked;

  // Joins the queue while `lock` is still held, so that no notification is missed. An exception would leave it there.
  template <typename Lock>
  bool UnlockAndWait(Lock& lock, TimePoint deadline) noexcept {
    internal::WaitList::Entry entry;
    Locked waiters(waiters_);
    waiters.PushBack(entry);
    waiters.Unlock();
    lock.unlock();
    return waiters.Await(entry, deadline);
  }

  internal::WaitList waiters_;
};

}  // namespace trpc
