#include "trpc/ctl/load/sweep.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "trpc/ctl/load/run.h"
#include "trpc/ctl/text.h"

namespace trpc::ctl {
namespace {

using namespace std::chrono_literals;

constexpr double kPrecision = 1.05;

// Of a number from 0 to 100.
std::optional<double> ParsePercentage(const std::string& text) {
  double number = 0;
  return absl::SimpleAtod(text, &number) && number >= 0 && number <= 100 ? std::optional(number / 100) : std::nullopt;
}

Status AddTerm(const std::string& term, Goal& goal) {
  const size_t split = term.find('=');
  const std::string name = internal::Fold(term.substr(0, split));
  const std::string value = split == std::string::npos ? "" : internal::Fold(term.substr(split + 1));
  if (name == "errors") {
    const auto share = value.ends_with('%') ? ParsePercentage(value.substr(0, value.size() - 1)) : std::nullopt;
    goal.errors = share.value_or(0);
    return share ? Status() : Invalid(fmt::format("--slo: errors must be a share such as 0.1%, not {}", Quote(value)));
  }
  std::optional<double> fraction = name.starts_with('p') ? ParsePercentage(name.substr(1)) : std::nullopt;
  if (name == "max") fraction = 1;
  if (!fraction && name != "mean") {
    return Invalid(
        fmt::format("--slo: {} is not like p99=10ms, p99.9=1s, mean=1ms, max=1s or errors=0.1%", Quote(term)));
  }
  const Result<Duration> latency = ParseTime(value, 1us, 1000h);
  if (!latency.ok()) return Invalid(fmt::format("--slo: {} {}", name, latency.status().message()));
  goal.limits.push_back({name, fraction, *latency});
  return {};
}

// To three figures, which reads better.
uint32_t Between(uint32_t low, uint32_t high) {
  const double middle = std::sqrt(static_cast<double>(low) * high);
  const double unit = std::pow(10, std::max(std::floor(std::log10(middle)) - 2, 0.0));
  return std::clamp(static_cast<uint32_t>(std::round(middle / unit) * unit), low + 1, high - 1);
}

}  // namespace

std::string Goal::Miss(const Outcome& outcome) const {
  const Counts& all = outcome.all;
  if (outcome.total.connections_lost != 0) return "lost a connection";
  if (static_cast<double>(all.failed) > errors * static_cast<double>(all.succeeded() + all.failed))
    return "calls failed";
  if (all.succeeded() == 0) return "no call ended";
  for (const Limit& limit : limits) {
    const Duration latency = limit.fraction ? all.latencies.Percentile(*limit.fraction) : all.latencies.mean();
    if (latency > limit.latency) return fmt::format("{} was {}", limit.name, Readable(latency));
  }
  return outcome.kept_up ? "" : "fell behind";
}

std::optional<Goal> ReadGoal(Flags& flags) {
  if (!flags.Has("slo")) return std::nullopt;
  Goal goal{.text = internal::Join(flags.List("slo"))};
  if (goal.text.empty()) flags.Complain(Invalid("--slo is empty"));
  if (flags.All("slo").size() > 1) flags.Complain(Invalid("give --slo once, with commas between its terms"));
  for (const std::string& term : flags.List("slo")) flags.Complain(AddTerm(term, goal));
  return goal;
}

const Outcome* Sweep::Best(const Goal& goal) const {
  const Outcome* best = nullptr;
  for (const Outcome& run : runs) {
    if (goal.Miss(run).empty()) best = &run;
  }
  return best;
}

RunAtRate RunsOf(const LoadPlan& plan, std::string label) {
  return [&plan, label = std::move(label)](uint32_t rate) -> Result<Outcome> {
    Result<Outcome> outcome =
        RunLoad(plan, rate, rate == 0 ? label : fmt::format("{}{} calls/s: ", label, Grouped(rate)));
    if (Interrupted()) return Status(StatusCode::kCancelled, "interrupted");
    return outcome;
  };
}

Sweep RunRates(std::vector<uint32_t> rates, const RunAtRate& run) {
  Sweep sweep;
  std::ranges::sort(rates);
  for (const uint32_t rate : rates) {
    Result<Outcome> outcome = run(rate);
    sweep.cut_short = outcome.status();
    if (!outcome.ok()) break;
    sweep.runs.push_back(*std::move(outcome));
  }
  return sweep;
}

Sweep FindHighestRate(const Goal& goal, uint32_t first_rate, const RunAtRate& run) {
  Sweep sweep;
  // The highest rate that met the goal and the lowest that missed it, or 0 for none yet.
  uint32_t met = 0;
  uint32_t missed = 0;
  for (uint32_t rate = first_rate; rate != 0 && rate <= kMaxRate;) {
    Result<Outcome> outcome = run(rate);
    // One hiccup of the machine would otherwise end the climb.
    if (outcome.ok() && outcome->all.succeeded() != 0 && !goal.Miss(*outcome).empty()) outcome = run(rate);
    sweep.cut_short = outcome.status();
    if (!outcome.ok()) break;
    (goal.Miss(*outcome).empty() ? met : missed) = rate;
    const uint64_t calls = outcome->all.succeeded() + outcome->all.failed;
    sweep.runs.push_back(*std::move(outcome));
    if (missed == 0) {
      rate *= 2;
    } else if (met == 0) {
      // With fewer calls than this, a run has no percentiles to speak of.
      rate = calls >= 20 ? rate / 2 : 0;
    } else {
      rate = missed > met + 1 && missed > kPrecision * met ? Between(met, missed) : 0;
    }
  }
  std::ranges::sort(sweep.runs, {}, &Outcome::rate);
  return sweep;
}

}  // namespace trpc::ctl
