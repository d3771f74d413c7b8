#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "trpc/runtime/clock.h"

namespace trpc::internal {

// Allows something a number of times a second, in bursts of up to a second's worth. A refusal only reads, so threads
// that are all being refused share no cache line.
class Budget {
 public:
  explicit Budget(uint32_t per_second) : cost_(per_second == 0 ? 2 * kBurst : kBurst / per_second) {}

  bool Take(TimePoint now) {
    for (TimePoint spent = spent_until_.load(std::memory_order_relaxed);;) {
      const TimePoint next = std::max(spent, now) + cost_;
      if (next > now + kBurst) return false;
      if (spent_until_.compare_exchange_weak(spent, next, std::memory_order_relaxed)) return true;
    }
  }

 private:
  static constexpr Duration kBurst = std::chrono::seconds(1);

  const Duration cost_;
  std::atomic<TimePoint> spent_until_{};
};

}  // namespace trpc::internal
