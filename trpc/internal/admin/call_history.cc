#include "trpc/internal/admin/call_history.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "trpc/internal/admin/subject.h"

namespace trpc::internal {
namespace {

constexpr size_t kRecentSnapshots = 10;
constexpr size_t kCharted = 8;

void AddTo(MethodSnapshot& sum, const MethodSnapshot& more) {
  std::ranges::transform(sum.by_code, more.by_code, sum.by_code.begin(), std::plus());
  std::ranges::transform(sum.latency.counts, more.latency.counts, sum.latency.counts.begin(), std::plus());
  sum.in_flight += more.in_flight;
}

Json Codes(const MethodSnapshot& method) {
  std::vector<Json::Member> counts;
  for (size_t code = 1; code < method.by_code.size(); ++code) {
    const uint64_t count = method.by_code[code];
    if (count > 0) counts.emplace_back(StatusCodeName(static_cast<StatusCode>(code)), count);
  }
  return Json::Object(counts);
}

}  // namespace

CallHistory::Point CallHistory::PointOf(const MethodSnapshot& ended, TimePoint from, TimePoint to) {
  const auto rate = [&](uint64_t count) {
    return static_cast<float>(count > 0 ? static_cast<double>(count) / Seconds(to - from) : 0);
  };
  const auto percentile = [&](double share) {
    return ended.calls() > 0 ? static_cast<float>(Seconds(ended.latency.Percentile(share))) : NAN;
  };
  return {to, rate(ended.calls()), rate(ended.errors()), percentile(0.5), percentile(0.9), percentile(0.99)};
}

Json CallHistory::Describe(const Point& point) {
  return Json::Object({{"calls_per_second", point.calls_per_second},
                       {"errors_per_second", point.errors_per_second},
                       {"p50", point.p50},
                       {"p90", point.p90},
                       {"p99", point.p99}});
}

MethodSnapshot CallHistory::Since(const MetricsSnapshot& earlier, Place place) const {
  const auto [service, method] = place;
  const MethodSnapshot& latest = snapshots_.back().services[service].methods[method];
  const bool is_new = service >= earlier.services.size() || method >= earlier.services[service].methods.size();
  MethodSnapshot ended = is_new ? latest : latest.Since(earlier.services[service].methods[method]);
  ended.in_flight = latest.in_flight;
  return ended;
}

void CallHistory::Add(MetricsSnapshot snapshot) {
  snapshots_.push_back(std::move(snapshot));
  if (snapshots_.size() > kRecentSnapshots + 1) snapshots_.pop_front();
  const MetricsSnapshot& latest = snapshots_.back();
  const MetricsSnapshot& previous = snapshots_[snapshots_.size() - std::min<size_t>(2, snapshots_.size())];
  for (size_t service = 0; service < latest.services.size(); ++service) {
    for (size_t method = 0; method < latest.services[service].methods.size(); ++method) {
      const Place place(service, method);
      auto& points = series_.try_emplace(place, Series{.id = series_.size(), .points = {}}).first->second.points;
      if (latest.services[service].methods[method].calls() == 0) continue;
      points.push_back(PointOf(Since(previous, place), previous.time, latest.time));
      if (points.size() > kKeptPoints) points.pop_front();
    }
  }
}

Json CallHistory::Row(Place place, const Series& series, bool charted) const {
  const MetricsSnapshot& latest = snapshots_.back();
  const ServiceSnapshot& service = latest.services[place.first];
  const MethodSnapshot& method = service.methods[place.second];
  const auto column = [&series](float Point::* value) { return Json::Array(series.points, std::mem_fn(value)); };
  const auto age = [&latest](const Point& point) { return Seconds(latest.time - point.time); };
  return Json::Object(
      {{"id", series.id},
       {"side", CallSideName(service.side)},
       {"service", service.name},
       {"protocol", service.protocol},
       {"method", method.method},
       {"in_flight", method.in_flight},
       {"calls", method.calls()},
       {"errors", Codes(method)},
       {"recent", Describe(PointOf(Since(snapshots_.front(), place), snapshots_.front().time, latest.time))},
       {"history", !charted ? Json()
                            : Json::Object({{"age", Json::Array(series.points, age)},
                                            {"calls_per_second", column(&Point::calls_per_second)},
                                            {"errors_per_second", column(&Point::errors_per_second)},
                                            {"p50", column(&Point::p50)},
                                            {"p90", column(&Point::p90)},
                                            {"p99", column(&Point::p99)}})}});
}

Json CallHistory::View(std::optional<size_t> id) const {
  const MetricsSnapshot& latest = snapshots_.back();
  MethodSnapshot served;
  std::vector<std::pair<double, size_t>> busiest;
  for (const auto& [place, series] : series_) {
    if (latest.services[place.first].side == CallSide::kServer) AddTo(served, Since(snapshots_.front(), place));
    double calls = 0;
    for (const Point& point : series.points) calls += point.calls_per_second;
    if (!series.points.empty()) busiest.emplace_back(calls, series.id);
  }
  std::ranges::sort(busiest, std::greater());
  busiest.resize(std::min(busiest.size(), kCharted));
  const auto row = [&](const auto& entry) {
    const size_t own = entry.second.id;
    const bool charted = id ? own == *id : std::ranges::count(busiest, own, &std::pair<double, size_t>::second) > 0;
    return Row(entry.first, entry.second, charted);
  };
  return Json::Object({{"recent_seconds", Seconds(latest.time - snapshots_.front().time)},
                       {"served", Describe(PointOf(served, snapshots_.front().time, latest.time))},
                       {"in_flight", served.in_flight},
                       {"methods", Json::Array(series_, row)}});
}

}  // namespace trpc::internal
