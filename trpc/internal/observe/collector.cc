#include "trpc/internal/observe/collector.h"

#include <utility>

#include "trpc/app.h"
#include "trpc/runtime/models/merge.h"

namespace trpc::internal {
namespace {

using Outcome = Collector::Outcome;

// As OTLP lists them. RESOURCE_EXHAUSTED counts only with a RetryInfo, which is not read.
bool IsRetryable(StatusCode code) {
  using enum StatusCode;
  return code == kCancelled || code == kDeadlineExceeded || code == kAborted || code == kOutOfRange ||
         code == kUnavailable || code == kDataLoss;
}

Outcome Failure(Status status) {
  const bool retryable = IsRetryable(status.code());
  return {.status = std::move(status), .retryable = retryable};
}

Outcome OverGrpc(const Stub& stub, Buffer request, const CallOptions& options) {
  Result<Buffer> reply =
      stub.CallRaw("/opentelemetry.proto.collector.trace.v1.TraceService/Export", std::move(request), options);
  return reply.ok() ? Outcome{.response = reply->ToString()} : Failure(std::move(reply).status());
}

}  // namespace

Result<Collector> Collector::Create(const TracingConfig& config) {
  Config own;
  own.thread_models.push_back(
      {.instance_name = "otlp", .model = std::make_shared<MergeModel>(MergeOptions{.io_thread_num = 1})});
  own.server.stop_max_wait_time = std::chrono::milliseconds(200);
  own.log.min_level = LogLevel::kCritical;
  Result<std::unique_ptr<App>> app = App::Create(std::move(own));
  if (!app.ok()) return std::move(app).status();
  return Collector(config, *std::move(app));
}

Collector::Collector(TracingConfig config, std::unique_ptr<App> app)
    : config_(std::move(config)), app_(std::move(app)) {}

Collector::Collector(Collector&& other) noexcept = default;

Collector::~Collector() = default;

Outcome Collector::Export(const std::string& request, const std::stop_token& cancellation) {
  if (!stub_) {
    Result<Stub> stub = app_->OpenStub(
        {.target = config_.addr, .protocol = config_.protocol, .timeout = config_.timeout, .ssl = config_.ssl});
    if (!stub.ok()) return {.status = std::move(stub).status(), .retryable = true};
    stub_ = *std::move(stub);
  }
  CallOptions options{.cancellation = cancellation};
  for (const auto& [name, value] : config_.headers) options.metadata.Add(name, value);
  Outcome outcome = OverGrpc(*stub_, Buffer(request), options);
  // The next export looks the name up again.
  if (outcome.retryable) stub_.reset();
  return outcome;
}

}  // namespace trpc::internal
