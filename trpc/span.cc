#include "trpc/span.h"

#include "trpc/internal/observe/span_record.h"
#include "trpc/internal/observe/trace_headers.h"

namespace trpc {

internal::SpanRecord* internal::RecordOf(const Span& span) { return span.record_; }

void Span::SetAttribute(std::string_view key, std::string_view value) const {
  if (recording()) record_->SetAttribute(key, value);
}

void Span::SetAttribute(std::string_view key, double value) const {
  if (recording()) record_->SetAttribute(key, value);
}

void Span::SetBool(std::string_view key, bool value) const {
  if (recording()) record_->SetAttribute(key, value);
}

void Span::SetInteger(std::string_view key, int64_t value) const {
  if (recording()) record_->SetAttribute(key, value);
}

void Span::SetStatus(const Status& status) const {
  if (recording() && !status.ok()) record_->SetFailure(status.message());
}

ScopedSpan Span::StartChild(std::string_view name) const {
  return recording() ? record_->StartChild(name) : ScopedSpan(context_, nullptr);
}

CallOptions Span::Child(CallOptions options) const {
  if (trace_id()) internal::WriteTraceParent(context_, options.metadata);
  return options;
}

void ScopedSpan::End() {
  if (recording()) std::exchange(record_, nullptr)->End(Clock::now());
}

}  // namespace trpc
