#pragma once

#include <sys/types.h>

#include <chrono>
#include <ctime>

#include "trpc/runtime/clock.h"

namespace trpc::internal {

// The clock of the CPU time that a thread of this process uses, as the kernel numbers it. pthread_getcpuclockid gives
// the same, but needs a handle that only the thread's maker has.
inline clockid_t CpuClockOf(pid_t thread) {
  constexpr unsigned int kScheduledTimeOfThread = 6;
  return static_cast<clockid_t>(~static_cast<unsigned int>(thread) << 3 | kScheduledTimeOfThread);
}

// Zero if its thread has ended.
inline Duration ReadCpuClock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace trpc::internal
