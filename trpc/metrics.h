#pragma once

// An App's metrics: the application's own, and what the framework counts.
//
//   Result<MetricFamily<Counter>> orders = app.metrics().AddCounter(
//       {.name = "shop_orders_total", .help = "Orders placed.", .labels = {"region"}});
//   orders->With({"eu"}).Add();
//
// Families and series are cheap, copyable, thread-safe handles, valid for as long as the App. A default one does
// nothing.

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/metrics_snapshot.h"
#include "trpc/runtime/result.h"

namespace trpc {

class Metrics;

namespace internal {
class Observer;
class UserFamily;
class UserSeries;
Observer& ObserverOf(Metrics metrics);
UserSeries* FindSeries(UserFamily* family, std::span<const std::string_view> values);
}  // namespace internal

class Counter {
 public:
  explicit Counter(internal::UserSeries* series = nullptr) : series_(series) {}
  // Ignores an amount that is negative or not finite.
  void Add(double amount = 1) const;

 private:
  internal::UserSeries* series_;
};

// Unlike the others, it is one value that all threads write.
class Gauge {
 public:
  explicit Gauge(internal::UserSeries* series = nullptr) : series_(series) {}
  void Set(double value) const;
  void Add(double amount) const;

 private:
  internal::UserSeries* series_;
};

class Histogram {
 public:
  explicit Histogram(internal::UserSeries* series = nullptr) : series_(series) {}
  // Ignores a value that is not finite.
  void Observe(double value) const;

 private:
  internal::UserSeries* series_;
};

// The series that share a name.
template <typename Series>
class MetricFamily {
 public:
  explicit MetricFamily(internal::UserFamily* family = nullptr) : family_(family) {}

  // The series with these values of the labels, each cut to 128 bytes. Past `max_series`, or given the wrong number of
  // values, it is the series in which every label is kOtherLabel.
  Series With(std::initializer_list<std::string_view> values = {}) const {
    return Series(internal::FindSeries(family_, values));
  }

 private:
  internal::UserFamily* family_;
};

struct MetricOptions {
  // In Prometheus's style. A counter's ends in "_total".
  std::string name{};
  // One line.
  std::string help{};
  std::vector<std::string> labels{};
  // At most 100,000.
  size_t max_series = 1000;
};

class Metrics {
 public:
  explicit Metrics(internal::Observer& observer) : observer_(&observer) {}

  // These fail on a name or label that Prometheus would not take, and on a name that is in use.
  Result<MetricFamily<Counter>> AddCounter(MetricOptions options) const;
  Result<MetricFamily<Gauge>> AddGauge(MetricOptions options) const;
  // `bounds` are the buckets' upper ends, rising.
  Result<MetricFamily<Histogram>> AddHistogram(MetricOptions options, std::vector<double> bounds) const;

  // The rest waits for no worker, so it answers while they are all stuck.

  // Whether calls are measured. The application's own metrics work either way.
  bool measures_calls() const;
  static constexpr std::string_view kPrometheusContentType = "text/plain; version=0.0.4; charset=utf-8";
  std::string PrometheusText() const;
  MetricsSnapshot Snapshot() const;
  // The latest failed calls and the latest slow ones, newest first.
  std::vector<RecentCall> RecentCalls() const;

 private:
  friend internal::Observer& internal::ObserverOf(Metrics metrics);

  internal::Observer* observer_;
};

}  // namespace trpc
