#include "trpc/internal/observe/tracer.h"

#include <cmath>

#include "trpc/internal/observe/span_record.h"
#include "trpc/internal/observe/trace_headers.h"

namespace trpc::internal {

Tracer::Tracer(const TracingConfig& config)
    : threshold_(static_cast<uint64_t>(std::ldexp(config.fraction, 63))),
      queue_(std::make_shared<SpanQueue>(config.max_queue_size)),
      requested_(config.max_requested_per_second) {}

Span Tracer::StartServerSpan(const Metadata& request, TimePoint now) {
  ObservingThread& thread = ObservingThread::Current();
  const SpanContext parent = ReadTraceParent(request);
  if (!parent.trace_id) return StartRoot(thread, now);
  SpanContext context{parent.trace_id, NewSpanId(), parent.flags};
  if (context.sampled() && !Chosen(thread.Random()) && !requested_.Take(now)) context.flags ^= SpanContext::kSampled;
  if (!context.sampled()) return {context, nullptr};
  const Span span = Record(context, parent.span_id, now);
  RecordOf(span)->fields().remote_parent = true;
  RecordOf(span)->fields().trace_state = ReadTraceState(request);
  return span;
}

Span Tracer::StartClientSpan(Metadata& request, TimePoint now) const {
  const SpanContext parent = ReadTraceParent(request);
  if (parent.trace_id && !parent.sampled()) return {parent, nullptr};
  const Span span = parent.trace_id ? Record({parent.trace_id, NewSpanId(), parent.flags}, parent.span_id, now)
                                    : StartRoot(ObservingThread::Current(), now);
  WriteTraceParent(span.context(), request);
  if (span.recording()) RecordOf(span)->fields().trace_state = ReadTraceState(request);
  return span;
}

Span Tracer::Record(const SpanContext& context, uint64_t parent_span_id, TimePoint now) const {
  return {context, &SpanRecord::Start(queue_, context, parent_span_id, now)};
}

}  // namespace trpc::internal
