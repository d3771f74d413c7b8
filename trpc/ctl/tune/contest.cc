#include "trpc/ctl/tune/contest.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "trpc/ctl/load/run.h"
#include "trpc/ctl/text.h"
#include "trpc/ctl/tune/trial_server.h"

namespace trpc::ctl {
namespace {

// Without --rate, latency is compared at this share of the best throughput. It is low enough for a sound model to have
// no queue, and high enough for calls to meet a blocked thread.
constexpr double kCommonShare = 0.25;
// A candidate is offered a rate only up to this share of its throughput.
constexpr double kMostLoad = 0.9;

uint32_t ToRate(double calls_per_second) {
  return static_cast<uint32_t>(std::clamp<double>(calls_per_second, 1, kMaxRate));
}

// The geometric mean of each kind's own percentile, by their shares of the calls. That of all calls together would be
// the latency of a rare slow kind on every model.
double BlendedPercentile(const Outcome& outcome, double fraction) {
  double sum = 0;
  for (const Counts& kind : outcome.total.kinds) {
    if (kind.succeeded() == 0) continue;
    sum += std::log(Microseconds(kind.latencies.Percentile(fraction))) * static_cast<double>(kind.succeeded());
  }
  return std::exp(sum / static_cast<double>(outcome.all.succeeded()));
}

Status CheckServed(const Outcome& outcome) {
  const auto& errors = outcome.total.errors.rows();
  const std::string cause = errors.empty() ? "" : ": " + errors.begin()->second.first_message;
  if (outcome.total.connections_lost != 0) return {StatusCode::kAborted, "connections were lost" + cause};
  return outcome.all.succeeded() != 0 ? Status() : Status(StatusCode::kAborted, "no call succeeded" + cause);
}

}  // namespace

Contest::Contest(const ServerFile& file, ContestRules rules, LoadPlan& plan, const std::vector<Candidate>& candidates,
                 std::function<Status()> prepare)
    : file_(file),
      rules_(std::move(rules)),
      plan_(plan),
      prepare_(std::move(prepare)),
      next_sweep_from_(rules_.rate != 0 ? rules_.rate : kFirstRateOfSweep) {
  for (const Candidate& candidate : candidates) standings_.push_back({.candidate = candidate});
}

Status Contest::Run() {
  const auto all = [](const Standing& /*standing*/) { return true; };
  Status status;
  switch (rules_.measure()) {
    case Measure::kGoal:
      status = RunRounds(std::bind_front(&Contest::MeasureGoal, this), all);
      break;
    case Measure::kLatency:
      common_rate_ = rules_.rate;
      status = RunRounds(std::bind_front(&Contest::MeasureLatency, this), all);
      break;
    case Measure::kThroughput:
      status = RunRounds(std::bind_front(&Contest::MeasureThroughput, this), all);
      if (!status.ok()) break;
      Rank(standings_, Measure::kThroughput);
      common_rate_ = ToRate(kCommonShare * standings_.front().rate.median());
      status = RunRounds(std::bind_front(&Contest::MeasureLatency, this), [this](const Standing& standing) {
        return kMostLoad * standing.rate.median() >= common_rate_;
      });
      break;
  }
  Rank(standings_, rules_.measure());
  return status;
}

Status Contest::RunRounds(const Trial& trial, const std::function<bool(const Standing&)>& takes_part) {
  for (uint32_t round = 0; round < rules_.rounds; ++round) {
    for (size_t i = 0; i < standings_.size(); ++i) {
      // Back and forth, so that a steady drift favours none.
      Standing& standing = standings_[round % 2 == 0 ? i : standings_.size() - 1 - i];
      if (!standing.failure.empty() || !takes_part(standing)) continue;
      const std::string label = fmt::format("round {} of {}, {}: ", round + 1, rules_.rounds, standing.candidate.name);
      if (Status status = Try(standing, trial, label); !status.ok()) return status;
    }
  }
  return {};
}

Status Contest::Try(Standing& standing, const Trial& trial, const std::string& label) {
  TrialServer server;
  Status status = server.Start(file_, standing.candidate, rules_.command, rules_.start_timeout);
  const bool listened = status.ok();
  if (listened) {
    plan_.target.address = server.address().ToString();
    if (Status prepared = prepare_ ? std::exchange(prepare_, nullptr)() : Status(); !prepared.ok()) return prepared;
    status = trial(standing, RunsOf(plan_, label));
  }
  if (Interrupted()) return {StatusCode::kCancelled, "interrupted"};
  any_served_ |= status.ok();
  if (status.ok()) return {};
  // The user's own model must work, and so then must the command and the load.
  if (!any_served_ && (standing.candidate.is_current() || status.code() == StatusCode::kDeadlineExceeded))
    return status;
  standing.failure = status.message();
  return {};
}

Status Contest::Judge(Standing& standing, const Outcome& outcome) {
  if (Status status = CheckServed(outcome); !status.ok()) return status;
  const Counts& all = outcome.all;
  standing.errors.values.push_back(static_cast<double>(all.failed) / static_cast<double>(all.failed + all.succeeded()));
  errors_.Merge(outcome.total.errors);
  if (!outcome.generator_limit.empty()) ++generator_bound_rounds_[standing.candidate.name];
  return {};
}

Status Contest::MeasureThroughput(Standing& standing, const RunAtRate& run) {
  const Result<Outcome> outcome = run(0);
  if (!outcome.ok()) return outcome.status();
  standing.rate.values.push_back(outcome->throughput());
  return Judge(standing, *outcome);
}

Status Contest::MeasureLatency(Standing& standing, const RunAtRate& run) {
  Result<Outcome> outcome = run(common_rate_);
  if (!outcome.ok()) return std::move(outcome).status();
  const bool scores = rules_.measure() == Measure::kLatency;
  if (Status status = scores ? Judge(standing, *outcome) : CheckServed(*outcome); !status.ok()) return status;
  standing.p50.values.push_back(BlendedPercentile(*outcome, 0.5));
  standing.p95.values.push_back(BlendedPercentile(*outcome, 0.95));
  standing.p99.values.push_back(BlendedPercentile(*outcome, 0.99));
  exhibits_[standing.candidate.name].typical.push_back(*std::move(outcome));
  return {};
}

Status Contest::MeasureGoal(Standing& standing, const RunAtRate& run) {
  const Goal& goal = *rules_.goal;
  // Near the answer, but with a step or two below it for the report to draw.
  Sweep sweep =
      FindHighestRate(goal, standing.rate.median() > 0 ? ToRate(standing.rate.median() / 3) : next_sweep_from_, run);
  if (!sweep.cut_short.ok()) return sweep.cut_short;
  const Outcome* const best = sweep.Best(goal);
  if (best == nullptr) {
    if (Status status = CheckServed(sweep.runs.front()); !status.ok()) return status;
    standing.rate.values.push_back(0);
    return {};
  }
  standing.rate.values.push_back(best->rate);
  next_sweep_from_ = ToRate(best->rate / 3.0);
  if (best != &sweep.runs.back() && !best[1].generator_limit.empty())
    ++generator_bound_rounds_[standing.candidate.name];
  Exhibits& exhibits = exhibits_[standing.candidate.name];
  exhibits.typical.push_back(*best);
  exhibits.by_rate = std::move(sweep.runs);
  return {};
}

Status Contest::ProfileLeaders() {
  if (rules_.measure() == Measure::kGoal) return {};
  const auto profile = [this](Standing& standing, const RunAtRate& run) {
    std::vector<uint32_t> rates;
    for (const double share : {0.1, 0.35, 0.6, 0.85}) {
      rates.push_back(ToRate(share * (rules_.rate != 0 ? 2.0 * rules_.rate : standing.rate.median())));
    }
    exhibits_[standing.candidate.name].by_rate = RunRates(rates, run).runs;
    return Status();
  };
  std::set<Candidate::Model> shown;
  for (Standing standing : standings_) {
    if (!standing.failure.empty() || !shown.insert(standing.candidate.model).second) continue;
    if (Status status = Try(standing, profile, standing.candidate.name + ", for the report: "); !status.ok())
      return status;
  }
  return {};
}

std::vector<std::string> Contest::GeneratorBound() const {
  std::vector<std::string> names;
  for (const auto& [name, rounds] : generator_bound_rounds_) {
    if (2 * rounds > rules_.rounds) names.push_back(name);
  }
  return names;
}

}  // namespace trpc::ctl
