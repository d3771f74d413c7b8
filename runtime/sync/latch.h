#pragma once

#include <cstddef>
#include <cstdint>

#include "trpc/runtime/check.h"
#include "trpc/runtime/sync/internal/wait_list.h"
#include "trpc/runtime/sync/timeout.h"

namespace trpc {

// A std::latch that parks the task and not the thread: a count that goes down to zero, once.
class Latch {
 public:
  static constexpr ptrdiff_t max() { return internal::WaitList::kMaxState; }

  constexpr explicit Latch(ptrdiff_t count) : waiters_(static_cast<uint64_t>(count)) {
    TRPC_CHECK(count >= 0 && count <= max(), "a Latch's count is out of range");
  }

  void count_down(ptrdiff_t count = 1) {
    Locked waiters(waiters_);
    TRPC_CHECK(static_cast<uint64_t>(count) <= waiters.state(), "a Latch was counted down past zero");
    waiters.state() -= static_cast<uint64_t>(count);
    if (waiters.state() == 0) waiters.WakeAll();
  }
  void arrive_and_wait(ptrdiff_t count = 1) {
    count_down(count);
    wait();
  }

  void wait() const { Wait(kNever); }
  // These return whether the count reached zero.
  [[nodiscard]] bool try_wait() const { return waiters_.state() == 0; }
  [[nodiscard]] bool wait_for(AnyDuration timeout) const { return Wait(timeout.FromNow()); }
  [[nodiscard]] bool wait_until(AnyTimePoint deadline) const { return Wait(deadline.get()); }

 private:
  using Locked = internal::WaitList::Locked;

  bool Wait(TimePoint deadline) const {
    if (try_wait()) return true;
    Locked waiters(waiters_);
    return waiters.state() == 0 || waiters.Wait(deadline);
  }

  mutable internal::WaitList waiters_;
};

}  // namespace trpc
