#pragma once

#include <deque>
#include <vector>

#include "trpc/internal/admin/subject.h"
#include "trpc/internal/page/json.h"
#include "trpc/runtime/internal/inspect/inspector.h"

namespace trpc::internal {

// The load, queue and steals of one runtime's workers over the last minutes.
class WorkerHistory {
 public:
  explicit WorkerHistory(const Runtime& runtime) : runtime_(runtime) {}

  // About once a second.
  void Sample();
  // Each worker as it is now and in the last second, and the history of them all together.
  Json View() const;

 private:
  struct Rates {
    double load = 0;
    double cpu = 0;
    double tasks = 0;
    double steals = 0;
  };
  struct Point {
    TimePoint time;
    double mean_load = 0;
    double highest_load = 0;
    double steals = 0;
    size_t queued = 0;
  };

  const Runtime& runtime_;
  TimePoint sampled_at_;
  std::vector<WorkerReport> sampled_;
  std::vector<Rates> rates_;
  std::deque<Point> points_;
};

}  // namespace trpc::internal
