#pragma once

// The values of gRPC's headers, as gRPC's PROTOCOL-HTTP2.md and http-grpc-status-mapping.md define them.

#include <absl/container/inlined_vector.h>
#include <nghttp2/nghttp2.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trpc/codec/format.h"
#include "trpc/codec/metadata.h"
#include "trpc/runtime/status.h"

namespace trpc::internal::grpc {

// Of one block of headers or trailers, counted as HTTP/2 does: each name and value, and 32 bytes for each pair.
inline constexpr size_t kMaxHeaderBytes = 32 << 10;
constexpr size_t HeaderBytes(std::string_view name, std::string_view value) { return name.size() + value.size() + 32; }

// Of a header's value in an error message.
inline constexpr size_t kLongestQuote = 100;

inline constexpr std::string_view kAcceptedEncodings = "identity,deflate,gzip";
// Tells our own servers that the caller will not stay for the reply, so that its leaving cancels nothing.
inline constexpr std::string_view kCallTypeHeader = "trpc-call-type";
inline constexpr std::string_view kOneWayCall = "1";

// Views of the headers to submit.
class HeaderList {
 public:
  // The name is a constant.
  void Add(std::string_view name, std::string_view value) { Push(name, value, NGHTTP2_NV_FLAG_NO_COPY_NAME); }
  // Both outlive the session.
  void AddConstant(std::string_view name, std::string_view value) {
    Push(name, value, NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE);
  }
  void AddAll(const Metadata& headers) {
    for (const auto [name, value] : headers) Push(name, value, NGHTTP2_NV_FLAG_NONE);
  }

  const nghttp2_nv* data() const { return list_.data(); }
  size_t size() const { return list_.size(); }

 private:
  void Push(std::string_view name, std::string_view value, uint8_t flags) {
    const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
    list_.push_back({bytes(name), bytes(value), name.size(), value.size(), flags});
  }

  absl::InlinedVector<nghttp2_nv, 16> list_;
};

// AddHeaders, which also fails if they would leave too little of kMaxHeaderBytes for the transport's own.
Status AddLimitedHeaders(const Metadata& metadata, Metadata& headers);

// Nothing if it is not gRPC's. A subtype that we do not know is kRaw.
std::optional<ContentType> ParseContentType(std::string_view value);
std::string_view ContentTypeName(ContentType type);

std::optional<Compression> ParseEncoding(std::string_view value);
// Empty if gRPC has no such encoding.
std::string_view EncodingName(Compression compression);

// Rounded up.
std::optional<std::chrono::milliseconds> ParseTimeout(std::string_view value);
std::string FormatTimeout(std::chrono::milliseconds timeout);

void AddStatusHeaders(const Status& status, Metadata& headers);

// Gathers a status from the headers that AddStatusHeaders writes.
class StatusReader {
 public:
  // Whether the header was one of them.
  bool Read(std::string_view name, std::string_view value);
  // Nothing if there was no grpc-status.
  std::optional<Status> Take();

 private:
  std::optional<StatusCode> code_;
  bool not_run_ = false;
  int32_t wire_code_ = 0;
  int32_t app_code_ = 0;
  std::string message_;
};

// For a response that has no grpc-status.
StatusCode CodeOfHttpStatus(int http_status);
// For a stream that was reset with this HTTP/2 error code.
Status StatusOfReset(uint32_t error_code);

}  // namespace trpc::internal::grpc
