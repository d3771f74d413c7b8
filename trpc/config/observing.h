#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trpc/runtime/net/tls.h"

namespace trpc {

// `plugins.metrics.prometheus`.
struct MetricsConfig {
  // Whether calls are measured. An admin port, the filter `prometheus` and tracing also turn that on.
  bool enable = false;
  // The upper bounds of the latency buckets, in milliseconds.
  std::vector<double> histogram_module_cfg{0.1, 0.25, 0.5, 1,   2.5,  5,    10,   25,
                                           50,  100,  250, 500, 1000, 2500, 5000, 10'000};
  // Added to every series.
  std::map<std::string, std::string> const_labels{};
  // Paths that are counted under their own names although no service or linked .proto file declares them.
  std::vector<std::string> methods{};
  // A unary call that takes this long is kept among the recent slow calls. Zero keeps none.
  std::chrono::milliseconds slow_call_time{250};
};

// `plugins.telemetry.opentelemetry`.
struct TracingConfig {
  // The collector's host:port. Tracing is on if it is given.
  std::string addr{};
  // "http" or "grpc".
  std::string protocol = "http";
  // Of one export.
  std::chrono::milliseconds timeout{10'000};
  // Sent with every export.
  std::map<std::string, std::string> headers{};
  // The share of the traces that start here that are recorded.
  double fraction = 0.01;
  // How many calls a second are recorded because their callers say so. The rest are sampled by `fraction`.
  uint32_t max_requested_per_second = 1000;
  // Attributes of the process. `service.name` is "trpc.<app>.<server>" unless it is among them.
  std::map<std::string, std::string> resources{};
  // The longest a span waits for its batch to fill.
  std::chrono::milliseconds export_interval{1000};
  // Bytes of spans waiting to be exported at which more are dropped.
  size_t max_queue_size = size_t{8} << 20;
  TlsOptions ssl{};
};

}  // namespace trpc
