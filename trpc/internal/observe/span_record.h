#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "trpc/internal/observe/otlp.h"
#include "trpc/internal/observe/span_queue.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/spin_lock.h"

namespace trpc::internal {

// A sampled span, from its start until it is queued. It is pooled together with its strings.
class SpanRecord final : public PoolItem {
 public:
  static SpanRecord& Start(std::shared_ptr<SpanQueue> queue, const SpanContext& context, uint64_t parent_span_id,
                           TimePoint start);

  // For whoever starts or ends it, while nobody else has it.
  otlp::SpanFields& fields() { return fields_; }
  // Queues and recycles it.
  void End(TimePoint end);

  // For any thread.
  void SetAttribute(std::string_view key, const otlp::Value& value);
  void SetFailure(std::string_view message);
  ScopedSpan StartChild(std::string_view name) const;

 private:
  static constexpr uint32_t kMostAttributes = 64;

  std::shared_ptr<SpanQueue> queue_;
  TimePoint start_;
  SpinLock lock_;
  uint32_t attributes_ = 0;
  otlp::SpanFields fields_;
  std::string encoded_;
};

// Never zero.
uint64_t NewSpanId();

}  // namespace trpc::internal
