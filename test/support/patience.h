#pragma once

#include <chrono>
#include <thread>

#include "trpc/runtime/clock.h"

namespace trpc::test {

// How long a test waits for something that must happen.
inline constexpr std::chrono::seconds kPatience(20);

// Polls `condition`, for states that no event announces. Blocks the thread.
template <typename Condition>
[[nodiscard]] bool Eventually(Condition&& condition) {
  for (const TimePoint end = After(kPatience); !condition();) {
    if (HasPassed(end)) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace trpc::test
