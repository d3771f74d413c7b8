#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>

#include "trpc/runtime/clock.h"

namespace trpc::internal {

inline timespec ToTimespec(TimePoint time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch());
  return {.tv_sec = seconds.count(), .tv_nsec = (time.time_since_epoch() - seconds).count()};
}

// std::atomic::wait has no deadline. May return early for no reason.
inline void FutexWait(const std::atomic<uint32_t>& word, uint32_t expected, TimePoint deadline) {
  const timespec until = ToTimespec(deadline);
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline == kNever ? nullptr : &until, nullptr,
          FUTEX_BITSET_MATCH_ANY);
}

// The word may be gone by now: the kernel only uses its address.
inline void FutexWake(const std::atomic<uint32_t>* word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX); }

}  // namespace trpc::internal
