#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/internal/observe/name_index.h"
#include "trpc/internal/observe/tally.h"
#include "trpc/metrics.h"

namespace trpc::internal {

enum class MetricKind : uint8_t { kCounter, kGauge, kHistogram };

class UserSeries {
 public:
  // A counter's value or a histogram's sum, and then a histogram's buckets.
  static constexpr size_t kSum = 0;
  static constexpr size_t kBuckets = 1;

  UserSeries(std::vector<std::string> label_values, std::span<const double> upper_bounds)
      : labels(std::move(label_values)), bounds(upper_bounds), tally(kBuckets + upper_bounds.size() + 1) {}

  const std::vector<std::string> labels;
  const std::span<const double> bounds;
  Tally tally;
  alignas(64) std::atomic<double> gauge = 0;
};

// One of the application's metrics.
class UserFamily {
 public:
  UserFamily(MetricKind kind, MetricOptions options, std::vector<double> bounds);

  MetricKind kind() const { return kind_; }
  const MetricOptions& options() const { return options_; }

  UserSeries& Find(std::span<const std::string_view> values);
  std::vector<const UserSeries*> All() const;

 private:
  UserSeries& Add(std::string_view key);
  UserSeries& Other();

  const MetricKind kind_;
  const MetricOptions options_;
  const std::vector<double> bounds_;
  NameIndex<UserSeries> index_;
  std::atomic<UserSeries*> other_ = nullptr;
  std::atomic<bool> full_ = false;
  mutable std::mutex mutex_;
  std::deque<UserSeries> series_;
  size_t named_ = 0;
};

// Each fails with the cause.
Status CheckMetric(MetricKind kind, const MetricOptions& options);
Status CheckLabelName(const std::string& name);
Status CheckBounds(std::span<const double> bounds);

}  // namespace trpc::internal
