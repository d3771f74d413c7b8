#pragma once

#include <future>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "trpc/config/config.h"
#include "trpc/internal/observe/collector.h"
#include "trpc/internal/observe/span_queue.h"
#include "trpc/runtime/log.h"

namespace trpc::internal {

// A thread that empties a SpanQueue into the collector, one batch at a time.
class Exporter {
 public:
  // The queue must outlive it.
  static Result<std::unique_ptr<Exporter>> Start(const Config& config, SpanQueue& queue, Logger logger);
  Exporter(const Config& config, SpanQueue& queue, Logger logger, OtlpCollector collector);
  ~Exporter() { Stop(Clock::now()); }

  // Closes the queue. What has not been exported by `deadline` counts as failed.
  void Stop(TimePoint deadline);

 private:
  void Run();
  void Export(const SpanQueue::Batch& batch);
  void Complain(std::string_view cause);

  SpanQueue& queue_;
  const Logger logger_;
  const std::string address_;
  const Duration interval_;
  const std::map<std::string, std::string> resource_;
  OtlpCollector collector_;
  TimePoint next_complaint_;
  std::stop_source give_up_;
  std::future<void> running_;
};

}  // namespace trpc::internal
