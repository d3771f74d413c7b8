#pragma once

#include <cstdint>
#include <memory>

#include "trpc/codec/metadata.h"
#include "trpc/config/observing.h"
#include "trpc/internal/observe/budget.h"
#include "trpc/internal/observe/span_queue.h"
#include "trpc/internal/observe/this_thread.h"
#include "trpc/span.h"

namespace trpc::internal {

// Gives spans their ids and decides which are recorded. Chance alone decides for a new trace: a rule on the trace id
// would let a peer choose.
class Tracer {
 public:
  explicit Tracer(const TracingConfig& config);

  SpanQueue& queue() const { return *queue_; }

  Span StartRoot(ObservingThread& thread, TimePoint now) const {
    const SpanContext context = NewTrace(thread);
    if (context.sampled()) [[unlikely]] {
      return Record(context, 0, now);
    }
    return {context, nullptr};
  }
  // Follows the caller's decision, for as many calls as `max_requested_per_second` allows.
  Span StartServerSpan(const Metadata& request, TimePoint now);
  // Follows the decision in `request`, which is this process's own, and names the new span there.
  Span StartClientSpan(Metadata& request, TimePoint now) const;

 private:
  SpanContext NewTrace(ObservingThread& thread) const {
    const uint64_t high = thread.Random();
    const uint64_t low = thread.OtherRandom();
    return {{high, low}, (high + low) | 1, Chosen(low) ? SpanContext::kSampled : uint8_t{0}};
  }
  bool Chosen(uint64_t random) const { return random >> 1 < threshold_; }
  Span Record(const SpanContext& context, uint64_t parent_span_id, TimePoint now) const;

  const uint64_t threshold_;
  const std::shared_ptr<SpanQueue> queue_;
  alignas(64) Budget requested_;
};

}  // namespace trpc::internal
