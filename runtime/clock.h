#pragma once

#include <chrono>
#include <ctime>

namespace trpc {

using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using TimePoint = Clock::time_point;

// The deadline of something that has none.
inline constexpr TimePoint kNever = TimePoint::max();

// `delay` from `now`, or kNever if that is out of range.
inline TimePoint After(Duration delay, TimePoint now = Clock::now()) {
  return delay >= kNever - now ? kNever : now + delay;
}

// Clock's time at the kernel's last tick: up to 10 ms behind, and a fifth of the cost.
inline TimePoint CoarseNow() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return TimePoint(std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec));
}

// Reads the precise clock only when the coarse one is too close to tell.
inline bool HasPassed(TimePoint deadline, TimePoint coarse_now) {
  constexpr std::chrono::milliseconds kTwoTicks(20);
  return coarse_now + kTwoTicks >= deadline && Clock::now() >= deadline;
}
inline bool HasPassed(TimePoint deadline) { return deadline != kNever && HasPassed(deadline, CoarseNow()); }

}  // namespace trpc
