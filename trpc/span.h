#pragma once

// Spans, as OpenTelemetry means them: timed steps of a distributed trace.
//
//   context.span().SetAttribute("shop.items", request.items_size());
//   ScopedSpan pricing = context.span().StartChild("price the basket");
//   auto price = prices.Quote(request, pricing.Child(context.Child()));

#include <concepts>
#include <cstdint>
#include <string_view>
#include <utility>

#include "trpc/call_options.h"
#include "trpc/runtime/status.h"
#include "trpc/runtime/trace_id.h"

namespace trpc {

class Span;

namespace internal {
class SpanRecord;
SpanRecord* RecordOf(const Span& span);
}  // namespace internal

// What a `traceparent` header says.
struct SpanContext {
  static constexpr uint8_t kSampled = 1;
  bool sampled() const { return (flags & kSampled) != 0; }

  TraceId trace_id{};
  uint64_t span_id = 0;
  uint8_t flags = 0;
};

class ScopedSpan;

// A thread-safe handle to a span, valid until that ends. One that is not recording ignores what it is told.
class Span {
 public:
  Span() = default;
  Span(const SpanContext& context, internal::SpanRecord* record) : context_(context), record_(record) {}

  const SpanContext& context() const { return context_; }
  const TraceId& trace_id() const { return context_.trace_id; }
  bool recording() const { return record_ != nullptr; }

  // Replaces the key's earlier value. A span keeps 64 keys of up to 128 bytes, and 1024 bytes of each text.
  void SetAttribute(std::string_view key, std::string_view value) const;
  void SetAttribute(std::string_view key, double value) const;
  template <std::integral T>
  void SetAttribute(std::string_view key, T value) const {
    if constexpr (std::same_as<T, bool>) {
      SetBool(key, value);
    } else {
      SetInteger(key, static_cast<int64_t>(value));
    }
  }
  // Marks the span as failed, unless `status` is success.
  void SetStatus(const Status& status) const;

  ScopedSpan StartChild(std::string_view name) const;
  // `options`, for a call whose span is a child of this one.
  CallOptions Child(CallOptions options = {}) const;

 protected:
  SpanContext context_;
  internal::SpanRecord* record_ = nullptr;

 private:
  friend internal::SpanRecord* internal::RecordOf(const Span& span);
  void SetBool(std::string_view key, bool value) const;
  void SetInteger(std::string_view key, int64_t value) const;
};

// A span that the application has started. It ends when it is destroyed, and may outlive its parent.
class [[nodiscard]] ScopedSpan final : public Span {
 public:
  ScopedSpan() = default;
  ScopedSpan(const SpanContext& context, internal::SpanRecord* record) : Span(context, record) {}
  ScopedSpan(ScopedSpan&& other) noexcept : Span(other.context_, std::exchange(other.record_, nullptr)) {}
  ScopedSpan& operator=(ScopedSpan&& other) noexcept {
    End();
    context_ = other.context_;
    record_ = std::exchange(other.record_, nullptr);
    return *this;
  }
  ~ScopedSpan() { End(); }

  // Ends it sooner.
  void End();
};

}  // namespace trpc
