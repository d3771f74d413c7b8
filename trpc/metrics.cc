#include "trpc/metrics.h"

#include <utility>

#include "trpc/internal/observe/exposition.h"
#include "trpc/internal/observe/observer.h"

namespace trpc {
namespace {

using internal::MetricKind;

template <typename Series>
Result<MetricFamily<Series>> Wrap(Result<internal::UserFamily*> family) {
  if (!family.ok()) return std::move(family).status();
  return MetricFamily<Series>(*family);
}

}  // namespace

internal::Observer& internal::ObserverOf(Metrics metrics) { return *metrics.observer_; }

Result<MetricFamily<Counter>> Metrics::AddCounter(MetricOptions options) const {
  return Wrap<Counter>(observer_->AddFamily(MetricKind::kCounter, std::move(options), {}));
}

Result<MetricFamily<Gauge>> Metrics::AddGauge(MetricOptions options) const {
  return Wrap<Gauge>(observer_->AddFamily(MetricKind::kGauge, std::move(options), {}));
}

Result<MetricFamily<Histogram>> Metrics::AddHistogram(MetricOptions options, std::vector<double> bounds) const {
  return Wrap<Histogram>(observer_->AddFamily(MetricKind::kHistogram, std::move(options), std::move(bounds)));
}

bool Metrics::measures_calls() const { return observer_->measures_calls(); }

std::string Metrics::PrometheusText() const { return internal::Expose(*observer_); }

MetricsSnapshot Metrics::Snapshot() const { return observer_->Snapshot(); }

std::vector<RecentCall> Metrics::RecentCalls() const { return observer_->recent().All(); }

}  // namespace trpc
