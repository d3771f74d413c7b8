#include "trpc/internal/observe/exporter.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

#include "trpc/config/internal/messages.h"
#include "trpc/internal/observe/otlp.h"
#include "trpc/internal/observe/this_thread.h"

namespace trpc::internal {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

std::map<std::string, std::string> ResourceOf(const Config& config) {
  const ServerConfig& self = config.server;
  std::map<std::string, std::string> resource = config.tracing.resources;
  resource.emplace("service.name", self.app.empty() && self.server.empty()
                                       ? fmt::format("unknown_service:{}", program_invocation_short_name)
                                       : fmt::format("trpc.{}.{}", self.app, self.server));
  resource.emplace("telemetry.sdk.name", "trpc");
  resource.emplace("telemetry.sdk.language", "cpp");
  return resource;
}

// From half of `pause` to all of it, so that processes that lost a collector together do not return together.
Duration SpreadOut(Duration pause) { return pause - pause / 2 / 256 * (ObservingThread::Current().Random() % 256); }

}  // namespace

Result<std::unique_ptr<Exporter>> Exporter::Start(const Config& config, SpanQueue& queue, Logger logger) {
  Result<OtlpCollector> collector = OtlpCollector::Create(config.tracing);
  if (!collector.ok()) return std::move(collector).status().WithContext("the exporter of spans");
  return std::make_unique<Exporter>(config, queue, std::move(logger), *std::move(collector));
}

Exporter::Exporter(const Config& config, SpanQueue& queue, Logger logger, OtlpCollector collector)
    : queue_(queue),
      logger_(std::move(logger)),
      address_(config.tracing.addr),
      interval_(config.tracing.export_interval),
      resource_(ResourceOf(config)),
      collector_(std::move(collector)),
      running_(std::async(std::launch::async, &Exporter::Run, this)) {}

void Exporter::Stop(TimePoint deadline) {
  queue_.Close();
  if (running_.wait_until(deadline) == std::future_status::timeout) give_up_.request_stop();
  running_.wait();
}

void Exporter::Run() {
  pthread_setname_np(pthread_self(), "otlp-export");
  while (const std::optional<SpanQueue::Batch> batch = queue_.Pop(interval_)) {
    give_up_.stop_requested() ? queue_.Settle(0, batch->count) : Export(*batch);
  }
}

void Exporter::Export(const SpanQueue::Batch& batch) {
  constexpr seconds kLongestPause(5);
  const std::string request = otlp::ExportRequest(resource_, batch.spans);
  const TimePoint retry_until = After(seconds(60));
  bool last_try = false;
  for (Duration backoff = milliseconds(100);; backoff = std::min<Duration>(2 * backoff, kLongestPause)) {
    const OtlpCollector::Outcome outcome = collector_.Export(request, give_up_.get_token());
    if (outcome.status.ok()) {
      const otlp::PartialSuccess partial = otlp::ReadExportResponse(outcome.response);
      const uint64_t rejected = std::min(partial.rejected_spans, batch.count);
      if (rejected > 0) Complain(fmt::format("it rejected {} of them: {}", rejected, Quote(partial.message)));
      queue_.Settle(batch.count - rejected, rejected);
      return;
    }
    Complain(Quote(outcome.status.message()));
    const Duration pause = std::max<Duration>(SpreadOut(backoff), outcome.retry_after);
    if (!outcome.retryable || last_try || After(pause) > retry_until) break;
    last_try = queue_.WaitForClose(pause);
  }
  queue_.Settle(0, batch.count);
}

void Exporter::Complain(std::string_view cause) {
  if (!HasPassed(next_complaint_)) return;
  next_complaint_ = After(seconds(30));
  logger_.Warning("cannot export spans to {}: {}", address_, cause);
}

}  // namespace trpc::internal
