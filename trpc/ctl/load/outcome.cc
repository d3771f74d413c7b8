#include "trpc/ctl/load/outcome.h"

#include <fmt/core.h>

#include <algorithm>

#include "trpc/ctl/load/loop.h"
#include "trpc/ctl/text.h"

namespace trpc::ctl {
namespace {

using namespace std::chrono_literals;

void MergeEach(const std::vector<Counts>& from, std::vector<Counts>& into) {
  into.resize(std::max(into.size(), from.size()));
  for (size_t i = 0; i < from.size(); ++i) into[i].Merge(from[i]);
}

void Merge(const Tally& from, Tally& into) {
  MergeEach(from.kinds, into.kinds);
  MergeEach(from.intervals, into.intervals);
  into.errors.Merge(from.errors);
  into.messages_sent += from.messages_sent;
  into.messages_received += from.messages_received;
  into.connections_lost += from.connections_lost;
  into.elapsed = std::max(into.elapsed, from.elapsed);
  into.lateness.Merge(from.lateness);
  into.held_back += from.held_back;
  into.busy = std::max(into.busy, from.busy);
}

// A last interval that the run only touched would look like a collapse, so it is left out unless calls failed in it.
std::vector<Outcome::Interval> SeriesOf(const std::vector<Counts>& intervals, Duration length, Duration elapsed) {
  std::vector<Outcome::Interval> series;
  for (Duration time = length; const Counts& counts : intervals) {
    if (time > elapsed && counts.failed == 0 && &counts == &intervals.back() && !series.empty()) break;
    series.push_back({.time = time,
                      .succeeded_per_second = static_cast<double>(counts.succeeded()) / Seconds(length),
                      .failed_per_second = static_cast<double>(counts.failed) / Seconds(length),
                      .p50 = counts.latencies.Percentile(0.5),
                      .p99 = counts.latencies.Percentile(0.99),
                      .max = counts.latencies.max()});
    time += length;
  }
  return series;
}

bool KeptUp(const LoadPlan& plan, uint32_t rate, const std::vector<Counts>& intervals) {
  const Duration length = IntervalOf(plan);
  const auto count = static_cast<size_t>(plan.duration / length);
  double ended = 0;
  double due = 0;
  for (size_t i = count / 2; i < count; ++i) {
    ended += static_cast<double>(intervals[i].succeeded() + intervals[i].failed);
    due += rate * Seconds(length);
  }
  // The few are for the calls that straddle either end.
  return ended >= 0.97 * due - 3;
}

std::string GeneratorLimit(const Outcome& outcome) {
  const Tally& total = outcome.total;
  const bool fell_behind = !outcome.kept_up || total.held_back > outcome.all.succeeded() / 100;
  // At a fixed rate that it keeps, a busy thread merely sends in larger batches.
  if (total.busy >= 0.9 && (outcome.rate == 0 || fell_behind)) {
    return fmt::format(
        "The load generator was the limit: a thread of it was busy {:.0f}% of the time, so the server "
        "may be able to do more. Give it more --threads, or CPUs of its own.",
        100 * total.busy);
  }
  const Duration late = total.lateness.Percentile(0.99);
  if (late > 500us && 2 * late > outcome.all.latencies.Percentile(0.99)) {
    return fmt::format(
        "The load generator was the limit: it sent 1 call in 100 at least {} late, which counts as "
        "latency. Give it CPUs of its own, or more --threads.",
        Readable(late));
  }
  if (outcome.rate != 0 && total.held_back > outcome.all.succeeded() / 100 && outcome.kept_up &&
      outcome.all.failed == 0) {
    return fmt::format(
        "The load generator's connections were the limit: {} calls waited for one to have room, which "
        "counts as latency. Raise --connections or --in-flight.",
        Grouped(static_cast<double>(total.held_back)));
  }
  return "";
}

}  // namespace

Outcome::Outcome(const LoadPlan& plan, uint32_t rate, const std::vector<Tally>& tallies) : rate(rate) {
  for (const Tally& tally : tallies) Merge(tally, total);
  for (const Counts& kind : total.kinds) all.Merge(kind);
  std::vector<Counts> intervals = std::exchange(total.intervals, {});
  const Duration length = IntervalOf(plan);
  intervals.resize(std::max<size_t>(intervals.size(), total.elapsed / length));
  series = SeriesOf(intervals, length, total.elapsed);
  // A run that ended early says nothing either way.
  kept_up = total.elapsed < plan.duration || KeptUp(plan, rate, intervals);
  generator_limit = GeneratorLimit(*this);
}

double Outcome::PerSecond(uint64_t count) const {
  return total.elapsed > Duration() ? static_cast<double>(count) / Seconds(total.elapsed) : 0;
}

}  // namespace trpc::ctl
