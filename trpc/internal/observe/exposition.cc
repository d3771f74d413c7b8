#include "trpc/internal/observe/exposition.h"

#include <fmt/core.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "trpc/internal/observe/clean_text.h"
#include "trpc/internal/observe/observer.h"

namespace trpc::internal {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

Labels WithLabel(Labels labels, std::string_view name, std::string_view value) {
  labels.push_back({std::string(name), std::string(value)});
  return labels;
}

class MetricsPage {
 public:
  explicit MetricsPage(const MetricsConfig& config) {
    constexpr size_t kLongestValue = 1024;
    for (const auto& [name, value] : config.const_labels) constant_.push_back({name, CleanText(value, kLongestValue)});
  }

  // Later series belong to this family.
  void Begin(MetricType type, std::string name, std::string help) {
    families_.push_back({std::move(name), std::move(help), type, {}});
  }
  template <typename Number>
  void Add(Labels labels, Number value) {
    ClientMetric& series = AddSeries(std::move(labels));
    series.counter.value = series.gauge.value = static_cast<double>(value);
  }
  // `counts` has one more than `bounds`.
  void AddHistogram(Labels labels, std::span<const double> bounds, std::span<const uint64_t> counts, double sum) {
    ClientMetric::Histogram& histogram = AddSeries(std::move(labels)).histogram;
    histogram.sample_sum = sum;
    for (size_t i = 0; i < counts.size(); ++i) {
      histogram.sample_count += counts[i];
      histogram.bucket.push_back(
          {histogram.sample_count, i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity()});
    }
  }

  std::string Text() {
    std::erase_if(families_, [](const prometheus::MetricFamily& family) { return family.metric.empty(); });
    return prometheus::TextSerializer().Serialize(families_);
  }

 private:
  ClientMetric& AddSeries(Labels labels) {
    ClientMetric& series = families_.back().metric.emplace_back();
    series.label = std::move(labels);
    series.label.insert(series.label.end(), constant_.begin(), constant_.end());
    return series;
  }

  Labels constant_;
  std::vector<prometheus::MetricFamily> families_;
};

// The families of the servers, or of the clients.
class SideWriter {
 public:
  SideWriter(MetricsPage& page, const MetricsSnapshot& snapshot, CallSide side) : page_(page), side_(side) {
    for (const ServiceSnapshot& service : snapshot.services) {
      if (service.side != side) continue;
      const Labels labels = {{"service", service.name}, {"protocol", service.protocol}};
      services_.emplace_back(labels, &service);
      for (const MethodSnapshot& method : service.methods) {
        const bool unused = method.calls() + method.in_flight == 0;
        if (unused && (side == CallSide::kClient || method.method == kOtherLabel)) continue;
        methods_.emplace_back(WithLabel(labels, "method", method.method), &method);
      }
    }
  }

  void WriteCalls(std::span<const double> bounds) {
    Begin(MetricType::Counter, "calls_total", "Calls and streams that have ended, by status code.");
    for (const auto& [labels, method] : methods_) {
      for (size_t code = 0; code < kStatusCodeCount; ++code) {
        if (code > 0 && method->by_code[code] == 0) continue;
        page_.Add(WithLabel(labels, "code", StatusCodeName(static_cast<StatusCode>(code))), method->by_code[code]);
      }
    }
    Begin(MetricType::Gauge, "calls_in_flight", "Calls and streams that have begun and not ended.");
    for (const auto& [labels, method] : methods_) page_.Add(labels, method->in_flight);
    Begin(MetricType::Histogram, "call_duration_seconds", "How long calls and streams took, waiting included.");
    for (const auto& [labels, method] : methods_) {
      page_.AddHistogram(labels, bounds, method->configured_buckets, method->total_seconds);
    }
  }

  void WriteConnections() {
    const auto write = [this](uint64_t ServiceSnapshot::* field, MetricType type, const char* name, const char* help) {
      Begin(type, name, help);
      for (const auto& [labels, service] : services_) page_.Add(labels, service->*field);
    };
    write(&ServiceSnapshot::open_connections, MetricType::Gauge, "open_connections", "Connections that are open.");
    write(&ServiceSnapshot::total_connections, MetricType::Counter, "connections_total", "Connections opened.");
    write(&ServiceSnapshot::received_bytes, MetricType::Counter, "received_bytes_total", "Bytes read, without TLS's.");
    write(&ServiceSnapshot::sent_bytes, MetricType::Counter, "sent_bytes_total", "Bytes written, without TLS's.");
  }

  void WriteRefusals() {
    Begin(MetricType::Counter, "refusals_total", "Connections and calls turned away before any handler ran.");
    for (const auto& [labels, service] : services_) {
      for (size_t cause = 0; cause < kRefusalCount; ++cause) {
        page_.Add(WithLabel(labels, "cause", RefusalName(static_cast<Refusal>(cause))), service->refusals[cause]);
      }
    }
  }

 private:
  void Begin(MetricType type, std::string_view name, std::string help) {
    page_.Begin(type, fmt::format("trpc_{}_{}", CallSideName(side_), name), std::move(help));
  }

  MetricsPage& page_;
  const CallSide side_;
  std::vector<std::pair<Labels, const ServiceSnapshot*>> services_;
  std::vector<std::pair<Labels, const MethodSnapshot*>> methods_;
};

void WriteSpans(MetricsPage& page, const SpanCounts& spans) {
  page.Begin(MetricType::Counter, "trpc_spans_total", "Recorded spans, by what became of them.");
  page.Add({{"outcome", "exported"}}, spans.exported);
  page.Add({{"outcome", "dropped"}}, spans.dropped);
  page.Add({{"outcome", "failed"}}, spans.failed);
}

void WriteFamily(MetricsPage& page, const UserFamily& family) {
  constexpr std::array kTypes = {MetricType::Counter, MetricType::Gauge, MetricType::Histogram};
  const MetricOptions& options = family.options();
  page.Begin(kTypes.at(static_cast<size_t>(family.kind())), options.name, options.help);
  for (const UserSeries* series : family.All()) {
    Labels labels;
    for (size_t i = 0; i < options.labels.size(); ++i) labels.push_back({options.labels[i], series->labels[i]});
    const double sum = series->tally.SumReal(UserSeries::kSum);
    if (family.kind() == MetricKind::kHistogram) {
      const std::vector<uint64_t> sums = series->tally.Sum();
      page.AddHistogram(std::move(labels), series->bounds, std::span(sums).subspan(UserSeries::kBuckets), sum);
    } else {
      page.Add(std::move(labels), family.kind() == MetricKind::kGauge ? series->gauge.load() : sum);
    }
  }
}

}  // namespace

std::string Expose(const Observer& observer) {
  const MetricsSnapshot snapshot = observer.Snapshot();
  std::vector<double> bounds = observer.config().histogram_module_cfg;
  for (double& bound : bounds) bound /= 1000;
  MetricsPage page(observer.config());
  for (const CallSide side : {CallSide::kServer, CallSide::kClient}) {
    SideWriter writer(page, snapshot, side);
    writer.WriteCalls(bounds);
    if (side == CallSide::kClient) continue;
    writer.WriteConnections();
    writer.WriteRefusals();
  }
  if (observer.tracer() != nullptr) WriteSpans(page, snapshot.spans);
  for (const UserFamily* family : observer.families()) WriteFamily(page, *family);
  return page.Text();
}

}  // namespace trpc::internal
