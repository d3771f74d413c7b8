#pragma once

// W3C Trace Context in a call's metadata, which every protocol carries as its headers or `trans_info`.

#include <string>
#include <string_view>

#include "trpc/codec/metadata.h"
#include "trpc/span.h"

namespace trpc::internal {

// Whether `key` is `traceparent` or `tracestate`, in any letter case.
bool IsTraceHeader(std::string_view key);

// Without a trace id unless there is exactly one `traceparent` and it is well formed.
SpanContext ReadTraceParent(const Metadata& metadata);
// Every `tracestate` as one list, shortened to 512 bytes by whole members. Empty if it is malformed.
std::string ReadTraceState(const Metadata& metadata);

// Replaces `traceparent`. The `tracestate` stays only if it belongs to the same trace.
void WriteTraceParent(const SpanContext& context, Metadata& metadata);

// Adds the headers for a call made on behalf of one that came with `incoming`. If `own` is not a span of this process,
// they pass through unchanged.
void PassTraceOn(const Metadata& incoming, const SpanContext& own, Metadata& outgoing);

}  // namespace trpc::internal
