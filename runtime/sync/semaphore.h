#pragma once

#include <cstddef>
#include <cstdint>

#include "trpc/runtime/check.h"
#include "trpc/runtime/sync/internal/wait_list.h"
#include "trpc/runtime/sync/timeout.h"

namespace trpc {

// A std::counting_semaphore that parks the task and not the thread. Waiters get permits in order of arrival.
class Semaphore {
 public:
  static constexpr ptrdiff_t max() { return internal::WaitList::kMaxState; }

  constexpr explicit Semaphore(ptrdiff_t permits) : waiters_(static_cast<uint64_t>(permits)) {
    TRPC_CHECK(permits >= 0 && permits <= max(), "a Semaphore's count is out of range");
  }

  void acquire() { Acquire(kNever); }
  [[nodiscard]] bool try_acquire() { return Acquire(internal::kWithoutWaiting); }
  [[nodiscard]] bool try_acquire_for(AnyDuration timeout) { return Acquire(timeout.FromNow()); }
  [[nodiscard]] bool try_acquire_until(AnyTimePoint deadline) { return Acquire(deadline.get()); }

  void release(ptrdiff_t permits = 1) {
    Locked waiters(waiters_);
    TRPC_CHECK(permits >= 0 && permits <= max() - static_cast<ptrdiff_t>(waiters.state()),
               "a Semaphore's count is out of range");
    for (; permits > 0 && !waiters.empty(); --permits) waiters.WakeFront();
    waiters.state() += static_cast<uint64_t>(permits);
  }

 private:
  using Locked = internal::WaitList::Locked;

  bool Acquire(TimePoint deadline) {
    Locked waiters(waiters_);
    if (waiters.state() == 0) return waiters.Wait(deadline);
    --waiters.state();
    return true;
  }

  // The state is the free permits, of which there are none while anyone waits.
  internal::WaitList waiters_;
};

}  // namespace trpc
