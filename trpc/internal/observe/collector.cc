#include "trpc/internal/observe/collector.h"

#include <fmt/core.h>

#include <utility>

#include "trpc/app.h"
#include "trpc/codec/internal/decimal.h"
#include "trpc/http_client.h"
#include "trpc/internal/side_app.h"

namespace trpc::internal {
namespace {

// As OTLP lists them. RESOURCE_EXHAUSTED counts only with a RetryInfo, which is not read.
bool MayExportAgain(StatusCode code) {
  using enum StatusCode;
  return code == kCancelled || code == kDeadlineExceeded || code == kAborted || code == kOutOfRange ||
         code == kUnavailable || code == kDataLoss;
}

OtlpCollector::Outcome FailedExport(Status status) {
  const bool retryable = MayExportAgain(status.code());
  return {.status = std::move(status), .retryable = retryable};
}

OtlpCollector::Outcome OverGrpc(const Stub& stub, Buffer request, const CallOptions& options) {
  Result<Buffer> reply =
      stub.CallRaw("/opentelemetry.proto.collector.trace.v1.TraceService/Export", std::move(request), options);
  return reply.ok() ? OtlpCollector::Outcome{.response = reply->ToString()} : FailedExport(std::move(reply).status());
}

OtlpCollector::Outcome OverHttp(const Stub& stub, Buffer request, const CallOptions& options) {
  Result<HttpResponse> response = HttpClient(stub).Send({.verb = "POST",
                                                         .path = "/v1/traces",
                                                         .headers = {{"content-type", "application/x-protobuf"}},
                                                         .body = std::move(request)},
                                                        options);
  if (!response.ok()) return FailedExport(std::move(response).status());
  const int status = response->status;
  if (status >= 200 && status < 300) return {.response = response->body.ToString()};
  return {.status = {StatusCode::kUnknown, fmt::format("HTTP status {}", status)},
          .retryable = status == 429 || (status >= 502 && status <= 504),
          .retry_after = std::chrono::seconds(
              ParseDecimal<uint32_t>(response->headers.Find("retry-after").value_or("")).value_or(0))};
}

}  // namespace

Result<OtlpCollector> OtlpCollector::Create(const TracingConfig& config) {
  Result<std::unique_ptr<App>> app = App::Create(SideAppConfig("otlp", std::chrono::milliseconds(200)));
  if (!app.ok()) return std::move(app).status();
  return OtlpCollector(config, *std::move(app));
}

OtlpCollector::OtlpCollector(TracingConfig config, std::unique_ptr<App> app)
    : config_(std::move(config)), app_(std::move(app)) {}

OtlpCollector::OtlpCollector(OtlpCollector&& other) noexcept = default;

OtlpCollector::~OtlpCollector() = default;

OtlpCollector::Outcome OtlpCollector::Export(const std::string& request, const std::stop_token& cancellation) {
  if (!stub_) {
    Result<Stub> stub = app_->OpenStub(
        {.target = config_.addr, .protocol = config_.protocol, .timeout = config_.timeout, .ssl = config_.ssl});
    if (!stub.ok()) return {.status = std::move(stub).status(), .retryable = true};
    stub_ = *std::move(stub);
  }
  CallOptions options{.cancellation = cancellation};
  for (const auto& [name, value] : config_.headers) options.metadata.Add(name, value);
  Outcome outcome = (config_.protocol == "grpc" ? OverGrpc : OverHttp)(*stub_, Buffer(request), options);
  // The next export looks the name up again.
  if (outcome.retryable) stub_.reset();
  return outcome;
}

}  // namespace trpc::internal
