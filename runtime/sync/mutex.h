#pragma once

#include <cstdint>
#include <optional>

#include "trpc/runtime/sync/internal/wait_list.h"
#include "trpc/runtime/sync/timeout.h"

namespace trpc {

// A std::timed_mutex that parks the task and not the thread, and may be held across any wait. Not recursive.
//
// Whoever is running may take a free mutex ahead of those who wait, which saves a switch each time. A waiter that
// keeps losing that way is handed the mutex, so none starves.
class Mutex {
 public:
  constexpr Mutex() = default;

  void lock() { Lock(kNever); }
  [[nodiscard]] bool try_lock() { return Lock(internal::kWithoutWaiting); }
  [[nodiscard]] bool try_lock_for(AnyDuration timeout) { return TryTake() || LockSlowly(timeout.FromNow()); }
  [[nodiscard]] bool try_lock_until(AnyTimePoint deadline) { return Lock(deadline.get()); }

  void unlock() {
    const bool released = waiters_.TryUpdate([](uint64_t state, bool has_waiters) -> std::optional<uint64_t> {
      if ((state & kHeld) == 0 || (has_waiters && (state & kContender) == 0)) return std::nullopt;
      return state & ~kHeld;
    });
    if (!released) UnlockSlowly();
  }

 private:
  static constexpr uint64_t kHeld = 1;
  // A waiter has been woken to try again, so no other needs to be.
  static constexpr uint64_t kContender = 2;

  bool Lock(TimePoint deadline) { return TryTake() || LockSlowly(deadline); }
  bool TryTake(uint64_t bits_to_clear = 0) {
    return waiters_.TryUpdate([bits_to_clear](uint64_t state, bool /*has_waiters*/) -> std::optional<uint64_t> {
      if ((state & kHeld) != 0) return std::nullopt;
      return (state | kHeld) & ~bits_to_clear;
    });
  }
  bool LockSlowly(TimePoint deadline);
  bool Contend(TimePoint deadline);
  void UnlockSlowly();

  internal::WaitList waiters_;
};

}  // namespace trpc
