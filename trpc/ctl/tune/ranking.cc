#include "trpc/ctl/tune/ranking.h"

#include <cmath>
#include <utility>

#include "trpc/ctl/tune/stable_sort.h"

namespace trpc::ctl {
namespace {

using Tier = Standing::Tier;

// Medians this close are a tie however steady the rounds were.
constexpr double kLeastDifference = 0.03;
constexpr double kMoreErrors = 0.001;
// A tail must be both this many times the best one and this many microseconds longer to count as a fault.
constexpr double kTailFactor = 4;
constexpr double kTailMargin = 500;

// The lowest median among the candidates that have the figure and are not in a worse tier than `tier`.
double Lowest(const std::vector<Standing>& standings, Samples Standing::* figure, Tier tier) {
  double lowest = INFINITY;
  for (const Standing& standing : standings) {
    if (standing.tier <= tier && !(standing.*figure).empty()) lowest = std::min(lowest, (standing.*figure).median());
  }
  return lowest;
}

// Each fault must show in every round, so that noise demotes none.
void AssignTiers(std::vector<Standing>& standings) {
  for (Standing& standing : standings) standing.tier = standing.failure.empty() ? Tier::kSound : Tier::kBroken;
  const double fewest_errors = Lowest(standings, &Standing::errors, Tier::kSound);
  for (Standing& standing : standings) {
    if (standing.tier == Tier::kSound && standing.errors.low() > fewest_errors + kMoreErrors)
      standing.tier = Tier::kFailsCalls;
  }
  // If one call in 100 is slow by nature, p99 is that call on every model, and only p95 shows who waits behind it.
  for (Samples Standing::* tail : {&Standing::p95, &Standing::p99}) {
    const double best = Lowest(standings, tail, Tier::kSound);
    if (std::isinf(best)) continue;
    for (Standing& standing : standings) {
      const Samples& own = standing.*tail;
      const bool holds_up = own.empty() || own.low() > std::max(kTailFactor * best, best + kTailMargin);
      if (standing.tier == Tier::kSound && holds_up) standing.tier = Tier::kHoldsUp;
    }
  }
}

bool Indistinguishable(const Samples& first, const Samples& second) {
  return (first.low() <= second.high() && second.low() <= first.high()) ||
         std::abs(first.median() - second.median()) <= kLeastDifference * first.median();
}

}  // namespace

double Samples::median() const {
  if (empty()) return 0;
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

void Rank(std::vector<Standing>& standings, Measure measure) {
  AssignTiers(standings);
  for (Standing& standing : standings) standing.ties = false;
  StableSort(standings, [measure](const Standing& standing) {
    const double score = standing.score(measure).median();
    return std::pair(standing.tier, measure == Measure::kLatency ? score : -score);
  });
  for (size_t i = 1; i < standings.size(); ++i) {
    Standing& first = standings.front();
    Standing& other = standings[i];
    other.ties = other.tier == first.tier && first.tier != Tier::kBroken &&
                 Indistinguishable(first.score(measure), other.score(measure));
    first.ties |= other.ties;
  }
}

const Standing* Recommend(const std::vector<Standing>& standings) {
  if (standings.empty() || standings.front().tier == Tier::kBroken) return nullptr;
  const auto drawbacks = [](const Standing& standing) {
    return std::pair(standing.candidate.model == Candidate::Model::kMerge, !standing.candidate.is_current());
  };
  const Standing* choice = &standings.front();
  for (const Standing& standing : standings) {
    if (standing.ties && drawbacks(standing) < drawbacks(*choice)) choice = &standing;
  }
  return choice;
}

}  // namespace trpc::ctl
