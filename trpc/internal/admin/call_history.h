#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <utility>

#include "trpc/internal/page/json.h"
#include "trpc/metrics_snapshot.h"

namespace trpc::internal {

// The rate, errors and latency of each method over the last minutes.
class CallHistory {
 public:
  // About once a second.
  void Add(MetricsSnapshot snapshot);
  // Every method's last ten seconds, and the whole history of `id`, or else of the busiest methods.
  Json View(std::optional<size_t> id) const;

 private:
  struct Point {
    TimePoint time;
    float calls_per_second;
    float errors_per_second;
    // In seconds, and not a number if no call ended.
    float p50;
    float p90;
    float p99;
  };
  // A service's place in a snapshot, and a method's in that.
  using Place = std::pair<size_t, size_t>;
  struct Series {
    size_t id = 0;
    // Empty until the method's first call has ended.
    std::deque<Point> points;
  };

  static Point PointOf(const MethodSnapshot& ended, TimePoint from, TimePoint to);
  static Json Describe(const Point& point);
  // The calls that ended between `earlier` and the latest snapshot.
  MethodSnapshot Since(const MetricsSnapshot& earlier, Place place) const;
  Json Row(Place place, const Series& series, bool charted) const;

  std::deque<MetricsSnapshot> snapshots_;
  std::map<Place, Series> series_;
};

}  // namespace trpc::internal
