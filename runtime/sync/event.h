#pragma once

#include "trpc/runtime/sync/internal/wait_list.h"
#include "trpc/runtime/sync/timeout.h"

namespace trpc {

// A flag to wait for. It begins clear, and once set stays so until Reset().
class Event {
 public:
  constexpr Event() = default;

  // Ends every current wait, even if Reset() follows at once.
  void Set() {
    Locked waiters(waiters_);
    waiters.state() = 1;
    waiters.WakeAll();
  }
  void Reset() { Locked(waiters_).state() = 0; }
  bool IsSet() const { return waiters_.state() != 0; }

  void Wait() const { Await(kNever); }
  // These return whether it was set in time.
  [[nodiscard]] bool WaitFor(AnyDuration timeout) const { return Await(timeout.FromNow()); }
  [[nodiscard]] bool WaitUntil(AnyTimePoint deadline) const { return Await(deadline.get()); }

 private:
  using Locked = internal::WaitList::Locked;

  bool Await(TimePoint deadline) const {
    if (IsSet()) return true;
    Locked waiters(waiters_);
    return waiters.state() != 0 || waiters.Wait(deadline);
  }

  mutable internal::WaitList waiters_;
};

}  // namespace trpc
