#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "trpc/ctl/load/sweep.h"
#include "trpc/ctl/tune/ranking.h"
#include "trpc/ctl/tune/server_file.h"

namespace trpc::ctl {

struct ContestRules {
  Measure measure() const {
    if (goal) return Measure::kGoal;
    return rate != 0 ? Measure::kLatency : Measure::kThroughput;
  }

  std::vector<std::string> command{};
  Duration start_timeout{};
  uint32_t rounds = 0;
  // The rate to compare latency at, or the first of a goal's sweep. 0 for none.
  uint32_t rate = 0;
  std::optional<Goal> goal{};
};

// The runs of one candidate that the report draws.
struct Exhibits {
  // One for each round: at the common rate, or the highest within the goal.
  std::vector<Outcome> typical{};
  // At several rates.
  std::vector<Outcome> by_rate{};
};

// Measures candidates. Each trial has a server of its own, and each round tries every candidate in turn, so that a
// change in the machine's speed touches all alike.
class Contest {
 public:
  // `prepare` completes the plan once the first server listens, since it may need that one's reflection.
  Contest(const ServerFile& file, ContestRules rules, LoadPlan& plan, const std::vector<Candidate>& candidates,
          std::function<Status()> prepare);

  // Fails if it is interrupted, or if the command or the load is wrong for every candidate.
  Status Run();
  // Afterwards: fills Exhibits::by_rate for the best of each model.
  Status ProfileLeaders();

  const ContestRules& rules() const { return rules_; }
  const LoadPlan& plan() const { return plan_; }
  // Ranked.
  const std::vector<Standing>& standings() const { return standings_; }
  // The rate of the latency figures, or 0 if there are none.
  uint32_t common_rate() const { return common_rate_; }
  // By candidate.
  const std::map<std::string, Exhibits>& exhibits() const { return exhibits_; }
  // The candidates whose score was capped by the load generator in most rounds.
  std::vector<std::string> GeneratorBound() const;
  const ErrorTable& errors() const { return errors_; }

 private:
  // Its failure is the candidate's.
  using Trial = std::function<Status(Standing&, const RunAtRate&)>;

  Status RunRounds(const Trial& trial, const std::function<bool(const Standing&)>& takes_part);
  // Fails only if the contest cannot go on.
  Status Try(Standing& standing, const Trial& trial, const std::string& label);
  Status MeasureThroughput(Standing& standing, const RunAtRate& run);
  Status MeasureLatency(Standing& standing, const RunAtRate& run);
  Status MeasureGoal(Standing& standing, const RunAtRate& run);
  // Takes note of the run that a score comes from.
  Status Judge(Standing& standing, const Outcome& outcome);

  const ServerFile& file_;
  const ContestRules rules_;
  LoadPlan& plan_;
  std::function<Status()> prepare_;
  std::vector<Standing> standings_;
  std::map<std::string, Exhibits> exhibits_;
  std::map<std::string, uint32_t> generator_bound_rounds_;
  ErrorTable errors_;
  uint32_t common_rate_ = 0;
  uint32_t next_sweep_from_;
  bool any_served_ = false;
};

}  // namespace trpc::ctl
