#pragma once

// The messages of OTLP's trace service, written field by field. Generated code for them would clash with
// OpenTelemetry's own in a program that links both.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "trpc/span.h"

namespace trpc::internal::otlp {

enum class SpanKind : uint8_t { kInternal = 1, kServer = 2, kClient = 3 };

inline constexpr size_t kLongestKey = 128;
inline constexpr size_t kLongestText = 1024;
using Value = std::variant<std::string_view, bool, int64_t, double>;

// Appends one of a Span's `attributes`.
void AddAttribute(std::string& attributes, std::string_view key, const Value& value);
// Takes the attribute with that key out again, and says whether there was one.
bool RemoveAttribute(std::string& attributes, std::string_view key);

struct SpanFields {
  SpanContext context{};
  uint64_t parent_span_id = 0;
  bool remote_parent = false;
  SpanKind kind = SpanKind::kInternal;
  bool failed = false;
  uint32_t dropped_attributes = 0;
  uint64_t start_unix_nanos = 0;
  uint64_t end_unix_nanos = 0;
  std::string name{};
  std::string trace_state{};
  std::string attributes{};
  std::string failure{};
};

// Appends one of a ScopeSpans' `spans`.
void AddSpan(std::string& spans, const SpanFields& span);

// An ExportTraceServiceRequest.
std::string ExportRequest(const std::map<std::string, std::string>& resource, std::string_view spans);

// From an ExportTraceServiceResponse.
struct PartialSuccess {
  uint64_t rejected_spans = 0;
  std::string_view message{};
};
PartialSuccess ReadExportResponse(std::string_view response);

}  // namespace trpc::internal::otlp
