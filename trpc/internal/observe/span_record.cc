#include "trpc/internal/observe/span_record.h"

#include <mutex>
#include <utility>

#include "trpc/internal/observe/clean_text.h"
#include "trpc/internal/observe/this_thread.h"

namespace trpc::internal {

using Records = ObjectPool<SpanRecord, 16>;

SpanRecord& SpanRecord::Start(std::shared_ptr<SpanQueue> queue, const SpanContext& context, uint64_t parent_span_id,
                              TimePoint start) {
  SpanRecord& record = *Records::Take();
  record.queue_ = std::move(queue);
  record.start_ = start;
  record.fields_.context = context;
  record.fields_.parent_span_id = parent_span_id;
  return record;
}

void SpanRecord::End(TimePoint end) {
  fields_.start_unix_nanos = queue_->UnixNanos(start_);
  fields_.end_unix_nanos = fields_.start_unix_nanos + (end - start_).count();
  otlp::AddSpan(encoded_, fields_);
  std::exchange(queue_, nullptr)->Push(encoded_);

  constexpr size_t kLargestKept = 2048;
  for (std::string* text : {&fields_.name, &fields_.trace_state, &fields_.attributes, &fields_.failure, &encoded_}) {
    text->capacity() > kLargestKept ? std::string().swap(*text) : text->clear();
  }
  fields_.kind = otlp::SpanKind::kInternal;
  fields_.remote_parent = fields_.failed = false;
  fields_.dropped_attributes = attributes_ = 0;
  Records::Put(this);
}

void SpanRecord::SetAttribute(std::string_view key, const otlp::Value& value) {
  const std::lock_guard lock(lock_);
  if (!otlp::RemoveAttribute(fields_.attributes, key)) {
    if (key.empty() || attributes_ == kMostAttributes) {
      ++fields_.dropped_attributes;
      return;
    }
    ++attributes_;
  }
  otlp::AddAttribute(fields_.attributes, key, value);
}

void SpanRecord::SetFailure(std::string_view message) {
  const std::lock_guard lock(lock_);
  fields_.failed = true;
  fields_.failure = CleanText(message, otlp::kLongestText);
}

ScopedSpan SpanRecord::StartChild(std::string_view name) const {
  const SpanContext& parent = fields_.context;
  const SpanContext context{parent.trace_id, NewSpanId(), parent.flags};
  SpanRecord& child = Start(queue_, context, parent.span_id, Clock::now());
  AppendCleanText(child.fields_.name, name, otlp::kLongestText);
  child.fields_.trace_state = fields_.trace_state;
  return {context, &child};
}

uint64_t NewSpanId() { return ObservingThread::Current().Random() | 1; }

}  // namespace trpc::internal
