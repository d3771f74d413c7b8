#pragma once

#include <cstdint>

#include "trpc/runtime/clock.h"

namespace trpc::internal {

// Tasks that keep coming must not starve a worker's connections. This measures a run of tasks and says when they are
// due a turn. A turn splits a batch, and a proxy's pipelined clients then stay split (with a turn every 300 tasks it
// sent three times the packets), so the limits are above what a round of small calls takes.
class Streak {
 public:
  void Reset() { tasks_ = 0; }

  // Counts one more task, and says whether the connections come first.
  bool Extend() {
    const TimePoint tick = CoarseNow();
    if (tasks_++ == 0) start_ = kNever;
    // The precise clock is read only now and then, or when a tick of the coarse one shows that tasks are slow.
    const bool sample = tasks_ % kTasksPerSample == 0 || (tick != tick_ && tasks_ > 1);
    tick_ = tick;
    return sample && IsLong();
  }

  // The coarse time when the last task was counted.
  TimePoint tick() const { return tick_; }

 private:
  static constexpr uint32_t kTasksPerSample = 32;
  static constexpr uint32_t kMostTasks = 2500;
  static constexpr std::chrono::milliseconds kLongest{1};

  bool IsLong() {
    const TimePoint now = Clock::now();
    if (start_ == kNever) start_ = now;
    return tasks_ > kMostTasks || now - start_ > kLongest;
  }

  uint32_t tasks_ = 0;
  TimePoint tick_;
  TimePoint start_;  // Of the first sample.
};

}  // namespace trpc::internal
