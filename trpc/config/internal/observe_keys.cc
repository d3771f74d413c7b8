#include "trpc/config/internal/observe_keys.h"

#include <fmt/core.h>

#include <algorithm>

#include "trpc/codec/internal/header_text.h"
#include "trpc/config/internal/filter_keys.h"
#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/ssl_keys.h"
#include "trpc/internal/observe/exposition.h"
#include "trpc/internal/observe/user_metrics.h"
#include "trpc/runtime/net/address.h"

namespace trpc::internal {
namespace {

using Pairs = std::map<std::string, std::string>;

Status CheckConstantLabels(const Pairs& labels) {
  for (const auto& [name, value] : labels) {
    if (Status status = CheckLabelName(name); !status.ok()) return status;
    if (std::ranges::count(kOwnLabels, name) > 0) {
      return Invalid(fmt::format("the framework's series already have the label {}", Quote(name)));
    }
  }
  return {};
}

void DeclarePrometheus(Keys& keys, MetricsConfig& metrics) {
  keys.Add("enable", metrics.enable,
           "Whether calls are [measured](observing.md). An admin port, tracing and the filter `prometheus` also turn "
           "that on.");
  keys.Add("histogram_module_cfg", metrics.histogram_module_cfg, "The latency buckets' upper ends, in milliseconds.")
      .Check([&bounds = metrics.histogram_module_cfg] {
        if (Status status = CheckBounds(bounds); !status.ok()) return status;
        return bounds.front() > 0 ? Status() : Invalid("the bounds must be above 0");
      });
  keys.Add("const_labels", metrics.const_labels, "Labels of every series.").Check([&metrics] {
    return CheckConstantLabels(metrics.const_labels);
  });
  keys.Add("methods", metrics.methods,
           "Paths that get series of their own although no service or linked .proto file declares them.");
  keys.Add("slow_call_time", metrics.slow_call_time,
           "A unary call that takes this long is kept among the recent slow calls. 0 keeps none.");
  keys.AddSection("push_mode", [](Keys& push) {
    push.Refuse("enable", "pushing metrics");
    push.Ignore({"gateway_host", "gateway_port", "job_name", "interval_ms"});
  });
  keys.Refuse("auth_cfg", "a password for the metrics alone; give the admin port a token");
}

Status CheckCollector(const std::string& addr) {
  if (addr.empty()) return {};
  if (!addr.starts_with("unix:") && addr.find_first_of("/, ") != std::string::npos) {
    return Invalid(fmt::format("{} is not one host:port; leave out any scheme and path, and for https set ssl.enable",
                               Quote(addr)));
  }
  return Address::CheckTarget(addr);
}

Status CheckHeaders(const Pairs& headers) {
  for (const auto& [name, value] : headers) {
    Metadata written;
    if (Status status = AddHeaders({{name, value}}, written); !status.ok()) return status;
    if (written.empty()) return Invalid(fmt::format("the header {} is the protocol's own", Quote(name)));
  }
  return {};
}

void DeclareSampler(Keys& keys, TracingConfig& tracing) {
  keys.Add("fraction", tracing.fraction, "The share of the traces that start here that are recorded.").Check([&] {
    return tracing.fraction >= 0 && tracing.fraction <= 1 ? Status() : Invalid("must be from 0 to 1; 1% is 0.01");
  });
  keys.Add("max_requested_per_second", tracing.max_requested_per_second,
           "How many calls a second are recorded because their callers say so. The rest go by `fraction`.");
}

void DeclareTraces(Keys& keys, TracingConfig& tracing) {
  keys.Add("resources", tracing.resources,
           "Attributes of the process. `service.name` is `trpc.<app>.<server>` unless it is among them.");
  keys.Add("export_interval", tracing.export_interval, "The longest a span waits for its batch to fill.").Check([&] {
    return tracing.export_interval.count() > 0 ? Status() : Invalid("must be at least 1");
  });
  keys.Add("max_queue_size", tracing.max_queue_size, Range{.min = 4096},
           "The bytes of spans waiting to be exported at which more are dropped.");
  keys.Refuse("enable_deferred_sample", "deferred sampling");
  keys.Refuse("disable_parent_sampling", "this key; set sampler.max_requested_per_second to 0");
  keys.Ignore({"disable_trace_body", "deferred_sample_error", "deferred_sample_slow_duration"});
}

void DeclareOpenTelemetry(Keys& keys, TracingConfig& tracing) {
  keys.Add("addr", tracing.addr, "The collector's `host:port`. [Tracing](observing.md#tracing) is on if it is given.")
      .Check([&tracing] { return CheckCollector(tracing.addr); });
  keys.AddChoice("protocol", tracing.protocol, {"http", "grpc"}, "Which form of OTLP the collector takes.");
  keys.Add("timeout", tracing.timeout, "For one export. 0 is no limit.");
  keys.Add("headers", tracing.headers, "Sent with every export.").Secret().Check([&tracing] {
    return CheckHeaders(tracing.headers);
  });
  keys.AddSection("sampler", [&tracing](Keys& sampler) { DeclareSampler(sampler, tracing); });
  keys.AddSection("traces", [&tracing](Keys& traces) { DeclareTraces(traces, tracing); });
  keys.AddSection("ssl", [&tracing](Keys& ssl) { DeclareClientSsl(ssl, tracing.ssl); });
  keys.AddSection("metrics", [](Keys& metrics) {
    metrics.Refuse("enabled", "exporting metrics as OTLP");
    metrics.Ignore({"client_histogram_buckets", "server_histogram_buckets", "codes"});
  });
  keys.AddSection("logs", [](Keys& logs) {
    logs.Refuse("enabled", "exporting logs as OTLP");
    logs.Ignore({"level", "enable_sampler", "enable_sampler_error", "resources"});
  });
  keys.Ignore({"selector_name"});
}

}  // namespace

void DeclareObserving(Keys& keys, Config& config) {
  keys.AddSection("metrics", [&config](Keys& plugins) {
    plugins.CallOthers("metrics plugin");
    plugins.AddSection("prometheus", [&config](Keys& own) { DeclarePrometheus(own, config.metrics); });
  });
  keys.AddSection("telemetry", [&config](Keys& plugins) {
    plugins.CallOthers("telemetry plugin");
    plugins.AddSection("opentelemetry", [&config](Keys& own) { DeclareOpenTelemetry(own, config.tracing); })
        .Check([&config] {
          const bool unused = config.tracing.addr.empty() && IsNamed(config, "opentelemetry");
          return unused ? Invalid(R"(the filter "opentelemetry" needs the collector's addr here)") : Status();
        });
  });
}

}  // namespace trpc::internal
