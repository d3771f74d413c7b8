#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "trpc/ctl/load/outcome.h"

namespace trpc::ctl {

inline constexpr Flag kGoalFlag{"slo", "GOAL", "", "find the highest rate within a goal such as p99=10ms,errors=0.1%"};

inline constexpr uint32_t kFirstRateOfSweep = 1000;

// What a run at a fixed rate must achieve.
struct Goal {
  struct Limit {
    // Such as "p99", "mean" or "max".
    std::string name;
    // Empty for the mean.
    std::optional<double> fraction;
    Duration latency;
  };

  // How a run falls short. Empty if it does not.
  std::string Miss(const Outcome& outcome) const;

  std::string text{};
  std::vector<Limit> limits{};
  // The share of calls that may fail.
  double errors = 0;
};

// From --slo, if it is given. Faults become complaints in `flags`.
std::optional<Goal> ReadGoal(Flags& flags);

// Runs at several rates.
struct Sweep {
  // The run at the highest rate that met the goal, or null.
  const Outcome* Best(const Goal& goal) const;

  // By rate.
  std::vector<Outcome> runs{};
  // Why it ended before it had its answer, if it did.
  Status cut_short{};
};

// Fails if the run cannot be made or was interrupted.
using RunAtRate = std::function<Result<Outcome>(uint32_t rate)>;
RunAtRate RunsOf(const LoadPlan& plan, std::string label);

Sweep RunRates(std::vector<uint32_t> rates, const RunAtRate& run);
// Doubles or halves the rate until the goal lies between two runs, and then narrows that to 5%.
Sweep FindHighestRate(const Goal& goal, uint32_t first_rate, const RunAtRate& run);

}  // namespace trpc::ctl
