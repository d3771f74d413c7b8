#include "trpc/ctl/report/runs.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <vector>

#include "trpc/ctl/text.h"

namespace trpc::ctl {
namespace {

using Row = std::vector<std::string>;

struct Statistic {
  std::string_view heading;
  std::string_view key;
  Duration value;
};

std::array<Statistic, 6> Summarize(const LatencyHistogram& latencies) {
  return {{{"mean", "mean", latencies.mean()},
           {"p50", "p50", latencies.Percentile(0.5)},
           {"p90", "p90", latencies.Percentile(0.9)},
           {"p99", "p99", latencies.Percentile(0.99)},
           {"p99.9", "p999", latencies.Percentile(0.999)},
           {"max", "max", latencies.max()}}};
}

Json Micros(Duration latency) { return latency > Duration() ? Json(Microseconds(latency)) : Json(); }
Json TextOrNull(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json LatencyJson(const LatencyHistogram& latencies) {
  std::vector<Json::Member> members;
  for (const Statistic& statistic : Summarize(latencies)) members.emplace_back(statistic.key, Micros(statistic.value));
  return Json::Object(members);
}

// Pairs of N and the latency that 1 call in N exceeds, evenly spaced on a log scale as far as there are calls.
Json CurveJson(const LatencyHistogram& latencies) {
  constexpr double kPointsPerDecade = 16;
  std::vector<Json> points;
  for (int step = 0; std::pow(10, step / kPointsPerDecade) <= static_cast<double>(latencies.count()); ++step) {
    const double one_in = std::pow(10, step / kPointsPerDecade);
    points.push_back(Json::Array({one_in, Micros(latencies.Percentile(1 - 1 / one_in))}));
  }
  return Json::Array(points);
}

Json KindJson(const CallKind& kind, const Counts& counts) {
  return Json::Object({{"name", kind.name},
                       {"method", kind.method},
                       {"weight", kind.weight},
                       {"succeeded", counts.succeeded()},
                       {"failed", counts.failed},
                       {"latency_us", LatencyJson(counts.latencies)},
                       {"curve", CurveJson(counts.latencies)}});
}

Json IntervalJson(const Outcome::Interval& interval) {
  return Json::Object({{"seconds", Seconds(interval.time)},
                       {"succeeded_per_second", interval.succeeded_per_second},
                       {"failed_per_second", interval.failed_per_second},
                       {"p50_us", Micros(interval.p50)},
                       {"p99_us", Micros(interval.p99)},
                       {"max_us", Micros(interval.max)}});
}

Json ErrorsJson(const ErrorTable& errors) {
  return Json::Array(errors.rows(), [](const auto& entry) {
    const auto& [codes, row] = entry;
    return Json::Object({{"code", StatusCodeName(codes.code)},
                         {"ret", codes.wire_code},
                         {"func_ret", codes.app_code},
                         {"count", row.count},
                         {"first_message", row.first_message}});
  });
}

std::string Count(uint64_t count) { return Grouped(static_cast<double>(count)); }

Row WithLatencyHeadings(Row row) {
  for (const Statistic& statistic : Summarize({})) row.emplace_back(statistic.heading);
  return row;
}

Row WithLatencies(Row row, const LatencyHistogram& latencies) {
  for (const Statistic& statistic : Summarize(latencies))
    row.push_back(latencies.count() != 0 ? Readable(statistic.value) : "-");
  return row;
}

std::string ErrorsText(const ErrorTable& errors) {
  if (errors.rows().empty()) return "";
  std::vector<Row> rows = {{"errors", "code", "ret", "func_ret", "first message"}};
  for (const auto& [codes, row] : errors.rows()) {
    rows.push_back({Count(row.count), std::string(StatusCodeName(codes.code)), std::to_string(codes.wire_code),
                    std::to_string(codes.app_code), row.first_message});
  }
  return "\n" + Columns("><>><", rows);
}

std::string Verdict(const Sweep& sweep, const Goal& goal) {
  const Outcome* const best = sweep.Best(goal);
  if (best == nullptr) return fmt::format("No rate that was tried met {}.", goal.text);
  if (best == &sweep.runs.back())
    return fmt::format("Every rate up to {} calls/s met {}.", Grouped(best->rate), goal.text);
  return fmt::format("The highest rate that met {} is {} calls/s.", goal.text, Grouped(best->rate));
}

// Of a sweep with a goal, only the run that set the answer matters.
std::vector<std::string> SweepNotes(const Sweep& sweep, const std::optional<Goal>& goal) {
  const Outcome* const best = goal ? sweep.Best(*goal) : nullptr;
  std::vector<std::string> notes;
  for (const Outcome& run : sweep.runs) {
    const bool decides = !goal || &run == (best != nullptr ? best + 1 : sweep.runs.data());
    if (decides && !run.generator_limit.empty()) {
      notes.push_back(fmt::format("At {} calls/s: {}", Grouped(run.rate), run.generator_limit));
    }
  }
  if (!sweep.cut_short.ok()) notes.push_back(fmt::format("The sweep ended early: {}.", sweep.cut_short.message()));
  return notes;
}

}  // namespace

std::string DescribeLoad(const LoadPlan& plan) {
  return fmt::format(
      "{} over {}{}, {} connection{}",
      plan.kinds.size() == 1 ? plan.kinds[0].name : fmt::format("a mix of {} kinds of call", plan.kinds.size()),
      plan.target.protocol_name, plan.target.tls.enabled() ? " with TLS" : "", plan.connections,
      plan.connections == 1 ? "" : "s");
}

Json RunJson(const LoadPlan& plan, const Outcome& outcome, const std::optional<Goal>& goal) {
  const Tally& total = outcome.total;
  std::vector<Json> kinds;
  kinds.reserve(plan.kinds.size());
  for (size_t i = 0; i < plan.kinds.size(); ++i) kinds.push_back(KindJson(plan.kinds[i], total.kinds[i]));
  return Json::Object({{"target", plan.target.address},
                       {"load", DescribeLoad(plan)},
                       {"method", plan.kinds[0].method},
                       {"connections", plan.connections},
                       {"in_flight", plan.InFlightAt(outcome.rate)},
                       {"rate", outcome.rate},
                       {"body_bytes", plan.kinds[0].bodies[0].size()},
                       {"seconds", Seconds(total.elapsed)},
                       {"succeeded", outcome.all.succeeded()},
                       {"failed", outcome.all.failed},
                       {"connections_lost", total.connections_lost},
                       {"calls_per_second", outcome.throughput()},
                       {"messages_sent", total.messages_sent},
                       {"messages_received", total.messages_received},
                       {"latency_us", LatencyJson(outcome.all.latencies)},
                       {"errors", ErrorsJson(total.errors)},
                       {"generator", Json::Object({{"busy", total.busy},
                                                   {"late_p99_us", Micros(total.lateness.Percentile(0.99))},
                                                   {"limit", TextOrNull(outcome.generator_limit)}})},
                       {"missed", TextOrNull(goal ? goal->Miss(outcome) : "")},
                       {"methods", Json::Array(kinds)},
                       {"curve", CurveJson(outcome.all.latencies)},
                       {"series", Json::Array(outcome.series, IntervalJson)}});
}

Report RunReport(const LoadPlan& plan, const Outcome& outcome) {
  const Tally& total = outcome.total;
  std::vector<Row> facts = {
      {"target", plan.target.address},
      {"load", fmt::format("{}, {}", DescribeLoad(plan),
                           outcome.rate == 0 ? fmt::format("{} in flight on each", plan.InFlightAt(0))
                                             : fmt::format("{} calls/s", Grouped(outcome.rate)))},
      {"calls", fmt::format("{} succeeded and {} failed in {}", Count(outcome.all.succeeded()),
                            Count(outcome.all.failed), Readable(total.elapsed))},
      {"throughput", fmt::format("{} calls/s", Grouped(outcome.throughput()))}};
  if (total.messages_sent + total.messages_received != 0) {
    facts.push_back(
        {"messages", fmt::format("{}/s sent and {}/s received", Grouped(outcome.PerSecond(total.messages_sent)),
                                 Grouped(outcome.PerSecond(total.messages_received)))});
  }
  if (total.connections_lost != 0)
    facts.push_back({"lost", fmt::format("{} of the connections", total.connections_lost)});

  std::vector<Row> rows = {WithLatencyHeadings({"", "succeeded", "failed"})};
  const auto add = [&rows](const std::string& name, const Counts& counts) {
    rows.push_back(WithLatencies({name, Count(counts.succeeded()), Count(counts.failed)}, counts.latencies));
  };
  for (size_t i = 0; plan.kinds.size() > 1 && i < plan.kinds.size(); ++i) add(plan.kinds[i].name, total.kinds[i]);
  add("all", outcome.all);

  std::string text = Columns("<<", facts) + "\n" + Columns("<>>>>>>>>", rows) + ErrorsText(total.errors);
  if (!outcome.generator_limit.empty()) text += "\n" + Paragraph(outcome.generator_limit);
  return {text, RunJson(plan, outcome)};
}

Report SweepReport(const LoadPlan& plan, const Sweep& sweep, const std::optional<Goal>& goal) {
  std::vector<Row> rows = {WithLatencyHeadings({"offered/s", "served/s", "failed"})};
  if (goal) rows[0].emplace_back("goal");
  ErrorTable errors;
  for (const Outcome& run : sweep.runs) {
    rows.push_back(
        WithLatencies({Grouped(run.rate), Grouped(run.throughput()), Count(run.all.failed)}, run.all.latencies));
    if (goal) rows.back().push_back(goal->Miss(run).empty() ? "met" : goal->Miss(run));
    errors.Merge(run.total.errors);
  }
  const std::string verdict = goal ? Verdict(sweep, *goal) : "";
  const std::vector<std::string> notes = SweepNotes(sweep, goal);
  std::string text = Columns("<<", {{"target", plan.target.address}, {"load", DescribeLoad(plan)}}) + "\n" +
                     Columns(">>>>>>>>><", rows) + ErrorsText(errors);
  if (goal) text += "\n" + Paragraph(verdict);
  for (const std::string& note : notes) text += "\n" + Paragraph(note);

  const Outcome* const best = goal ? sweep.Best(*goal) : nullptr;
  const auto limit_json = [](const Goal::Limit& limit) {
    return Json::Object({{"name", limit.name}, {"latency_us", Micros(limit.latency)}});
  };
  return {text, Json::Object(
                    {{"slo", goal ? Json::Array(goal->limits, limit_json) : Json()},
                     {"highest_rate", best != nullptr ? Json(best->rate) : Json()},
                     {"verdict", TextOrNull(verdict)},
                     {"notes", Json::Array(notes)},
                     {"runs", Json::Array(sweep.runs, [&](const Outcome& run) { return RunJson(plan, run, goal); })}})};
}

}  // namespace trpc::ctl
