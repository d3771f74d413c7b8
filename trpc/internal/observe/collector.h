#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "trpc/config/observing.h"
#include "trpc/runtime/result.h"
#include "trpc/stub.h"

namespace trpc {
class App;
}  // namespace trpc

namespace trpc::internal {

// The way to an OTLP collector, for one thread. It has an App of its own, so that exports meet none of the
// application's filters, are not traced themselves, and go on while its workers are stuck or stopping.
class OtlpCollector {
 public:
  struct Outcome {
    Status status{};
    // Whether OTLP allows the request to be sent again, and how long the collector asks to be left alone first.
    bool retryable = false;
    std::chrono::seconds retry_after{0};
    // An ExportTraceServiceResponse.
    std::string response{};
  };

  // Neither resolves nor connects: a collector that is down must not keep a server from starting.
  static Result<OtlpCollector> Create(const TracingConfig& config);
  OtlpCollector(OtlpCollector&& other) noexcept;
  ~OtlpCollector();

  Outcome Export(const std::string& request, const std::stop_token& cancellation);

 private:
  OtlpCollector(TracingConfig config, std::unique_ptr<App> app);

  TracingConfig config_;
  std::unique_ptr<App> app_;
  std::optional<Stub> stub_;
};

}  // namespace trpc::internal
