#include "trpc/ctl/report/contest.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "trpc/ctl/report/runs.h"
#include "trpc/ctl/text.h"

namespace trpc::ctl {
namespace {

using Tier = Standing::Tier;

std::string Latency(double microseconds) {
  return Readable(std::chrono::duration_cast<Duration>(std::chrono::duration<double, std::micro>(microseconds)));
}

std::string Figure(double value, Measure measure) {
  return measure == Measure::kLatency ? Latency(value) : Grouped(value);
}

std::string Basis(const Contest& contest) {
  const ContestRules& rules = contest.rules();
  const std::string rounds =
      rules.rounds == 1 ? "in one round" : fmt::format("as the median of {} rounds", rules.rounds);
  const std::string rate = Grouped(contest.common_rate());
  if (rules.goal) return fmt::format("Ranked by the highest rate within {}, {}.", rules.goal->text, rounds);
  if (rules.measure() == Measure::kLatency) return fmt::format("Ranked by p99 at {} calls/s, {}.", rate, rounds);
  return fmt::format("Ranked by throughput with {} in flight on each connection, {}. Latency is at {} calls/s.",
                     contest.plan().InFlightAt(0), rounds, rate);
}

std::string Remark(const Standing& standing) {
  if (standing.tier == Tier::kBroken) return standing.failure;
  if (standing.tier == Tier::kFailsCalls) return fmt::format("{:.1f}% of calls failed", 100 * standing.errors.median());
  if (standing.tier == Tier::kHoldsUp) return standing.p99.empty() ? "cannot carry that rate" : "holds calls up";
  return standing.ties ? "tie" : "";
}

std::string Verdict(const std::vector<Standing>& standings, const Standing& choice) {
  const std::string advice =
      choice.candidate.is_current() ? "Keep the current thread model" : "Use " + choice.candidate.name;
  std::vector<std::string> tied;
  for (const Standing& standing : standings) {
    if (standing.ties) tied.push_back(standing.candidate.name);
  }
  if (tied.empty()) return advice + ".";
  const bool passed_over_merge = &choice != &standings.front() && !choice.candidate.is_current();
  return fmt::format(
      "{}. These tie, as they differ by no more than their rounds do: {}.{}", advice, internal::Join(tied),
      passed_over_merge ? " Merge yields in a tie, since there one slow handler stalls other calls." : "");
}

std::vector<std::string> Notes(const Contest& contest) {
  const std::vector<Standing>& standings = contest.standings();
  std::vector<std::string> notes;
  if (std::ranges::any_of(standings,
                          [](const Standing& each) { return each.tier == Tier::kHoldsUp && !each.p99.empty(); })) {
    notes.emplace_back(
        "A candidate that holds calls up had over 4 times the best p95 or p99 in every round, and ranks "
        "below those that do not. Calls wait there behind slow ones, or for a free thread.");
  }
  if (const std::vector<std::string> bound = contest.GeneratorBound(); !bound.empty()) {
    notes.push_back(
        fmt::format("The load generator was the limit for {}, which may do better than shown. Give it more "
                    "--threads, or CPUs of its own.",
                    internal::Join(bound)));
  }
  for (const auto& [codes, row] : contest.errors().rows()) {
    notes.push_back(fmt::format("{} calls failed with {}: {}", Grouped(static_cast<double>(row.count)),
                                StatusCodeName(codes.code), row.first_message));
  }
  return notes;
}

std::string Table(const Contest& contest) {
  const Measure measure = contest.rules().measure();
  std::vector<std::vector<std::string>> rows = {
      {"", "candidate", measure == Measure::kLatency ? "p99" : "calls/s", "spread of rounds"}};
  if (measure != Measure::kGoal) rows[0].insert(rows[0].end(), {"p50", "p95"});
  if (measure == Measure::kThroughput) rows[0].emplace_back("p99");
  const size_t columns = rows[0].size();
  for (const Standing& standing : contest.standings()) {
    std::vector<std::string> row = {std::to_string(rows.size()), standing.candidate.name};
    if (const Samples& score = standing.score(measure); standing.tier != Tier::kBroken) {
      row.push_back(Figure(score.median(), measure));
      row.push_back(fmt::format("{} to {}", Figure(score.low(), measure), Figure(score.high(), measure)));
      for (const Samples* tail : {&standing.p50, &standing.p95, &standing.p99}) {
        if (!tail->empty()) row.push_back(Latency(tail->median()));
      }
    }
    row.resize(columns, "-");
    row.push_back(Remark(standing));
    rows.push_back(std::move(row));
  }
  return Columns("><" + std::string(columns - 2, '>') + "<", rows);
}

Json SamplesJson(const Samples& samples) {
  if (samples.empty()) return {};
  return Json::Object({{"median", samples.median()}, {"rounds", Json::Array(samples.values)}});
}

Json StandingJson(const Standing& standing) {
  return Json::Object({{"name", standing.candidate.name},
                       {"calls_per_second", SamplesJson(standing.rate)},
                       {"p50_us", SamplesJson(standing.p50)},
                       {"p95_us", SamplesJson(standing.p95)},
                       {"p99_us", SamplesJson(standing.p99)},
                       {"sound", standing.tier == Tier::kSound},
                       {"ties", standing.ties},
                       {"remark", Remark(standing)}});
}

// The best of each model, with its middle round.
Json LeadersJson(const Contest& contest) {
  std::vector<Json> leaders;
  std::set<Candidate::Model> shown;
  const auto run_json = [&contest](const Outcome& run) { return RunJson(contest.plan(), run); };
  for (const Standing& standing : contest.standings()) {
    const auto found = contest.exhibits().find(standing.candidate.name);
    if (standing.tier == Tier::kBroken || !shown.insert(standing.candidate.model).second ||
        found == contest.exhibits().end())
      continue;
    std::vector<Outcome> typical = found->second.typical;
    std::ranges::sort(typical, {},
                      [](const Outcome& run) { return std::pair(run.rate, run.all.latencies.Percentile(0.95)); });
    leaders.push_back(Json::Object({{"name", standing.candidate.name},
                                    {"typical", typical.empty() ? Json() : run_json(typical[typical.size() / 2])},
                                    {"runs", Json::Array(found->second.by_rate, run_json)}}));
  }
  return Json::Array(leaders);
}

}  // namespace

Report ContestReport(const Contest& contest, const ServerFile& file, const Standing& choice) {
  const std::string load = DescribeLoad(contest.plan());
  const std::string verdict = Verdict(contest.standings(), choice);
  const std::vector<std::string> notes = Notes(contest);
  std::string block;
  for (const std::string& caveat : file.Caveats(choice.candidate)) block += Paragraph(caveat, "# ");
  block += file.Block(choice.candidate);

  std::string text = Paragraph(fmt::format("The load is {}. {}", load, Basis(contest))) + "\n" + Table(contest);
  for (const std::string& note : notes) text += "\n" + Paragraph(note);
  text += "\n" + Paragraph(verdict) + "\n" + block;
  return {text,
          Json::Object({{"load", load},
                        {"basis", Basis(contest)},
                        {"ranked_by", contest.rules().measure() == Measure::kLatency ? "p99_us" : "calls_per_second"},
                        {"latency_at", contest.common_rate() != 0 ? Json(contest.common_rate()) : Json()},
                        {"recommended", choice.candidate.name},
                        {"verdict", verdict},
                        {"notes", Json::Array(notes)},
                        {"threadmodel", block},
                        {"candidates", Json::Array(contest.standings(), StandingJson)},
                        {"leaders", LeadersJson(contest)}})};
}

}  // namespace trpc::ctl
