#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "trpc/ctl/tune/candidate.h"

namespace trpc::ctl {

// One figure from each round.
struct Samples {
  bool empty() const { return values.empty(); }
  // These are 0 if there is none.
  double low() const { return empty() ? 0 : std::ranges::min(values); }
  double high() const { return empty() ? 0 : std::ranges::max(values); }
  double median() const;

  std::vector<double> values{};
};

// What candidates are ranked by: the most calls a second, the lowest p99 at a given rate, or the highest rate within a
// latency goal.
enum class Measure : uint8_t { kThroughput, kLatency, kGoal };

struct Standing {
  // From best to worst. Only within one of these does the measure decide.
  enum class Tier : uint8_t { kSound, kHoldsUp, kFailsCalls, kBroken };

  const Samples& score(Measure measure) const { return measure == Measure::kLatency ? p99 : rate; }

  Candidate candidate{};
  // Calls a second, flat out or within the goal.
  Samples rate{};
  // In microseconds, at a rate that is the same for all. Empty if that rate is beyond this candidate.
  Samples p50{};
  Samples p95{};
  Samples p99{};
  // The share of calls that failed.
  Samples errors{};
  // Why it could not be measured, if so.
  std::string failure{};

  // Set by Rank.
  Tier tier = Tier::kSound;
  // Whether the rounds cannot tell it from the first. The first ties only if another does.
  bool ties = false;
};

// Puts the best first.
void Rank(std::vector<Standing>& standings, Measure measure);

// The first of the ranked, or one that ties with it: not merge if there is a choice, since one slow handler can undo
// it, and then the one that needs no change. Null if none worked.
const Standing* Recommend(const std::vector<Standing>& standings);

}  // namespace trpc::ctl
