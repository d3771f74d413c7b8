#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trpc/ctl/load/plan.h"
#include "trpc/ctl/load/tally.h"

namespace trpc::ctl {

// What one run measured.
struct Outcome {
  // The calls that ended in one stretch of the run.
  struct Interval {
    // Its end.
    Duration time{};
    double succeeded_per_second = 0;
    double failed_per_second = 0;
    // Zero if none succeeded.
    Duration p50{};
    Duration p99{};
    Duration max{};
  };

  // Adds up the tallies of a run's threads.
  Outcome(const LoadPlan& plan, uint32_t rate, const std::vector<Tally>& tallies);

  double PerSecond(uint64_t count) const;
  double throughput() const { return PerSecond(all.succeeded()); }
  bool flawless() const { return all.succeeded() != 0 && all.failed == 0 && total.connections_lost == 0; }

  // Calls a second, or 0 if each reply was followed by a new call.
  uint32_t rate = 0;
  // Without its intervals, which `series` sums up.
  Tally total{};
  Counts all{};
  std::vector<Interval> series{};
  // At a fixed rate: whether calls were ending as fast as they fell due, in the second half of the run.
  bool kept_up = true;
  // If the figures show a limit of the load generator's and not the server's: a sentence that says which.
  std::string generator_limit{};
};

}  // namespace trpc::ctl
