#include "trpc/codec/grpc/internal/headers.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trpc/codec/internal/decimal.h"
#include "trpc/codec/internal/header_text.h"

namespace trpc::internal::grpc {
namespace {

// gRPC's own clients take 8 KiB of trailers by default, and lose the status with any more.
constexpr size_t kLongestMessage = 4096;
constexpr int64_t kLargestTimeoutNumber = 99'999'999;

}  // namespace

Status AddLimitedHeaders(const Metadata& metadata, Metadata& headers) {
  constexpr size_t kLimit = kMaxHeaderBytes - 2 * kLongestMessage;
  if (Status status = AddHeaders(metadata, headers); !status.ok()) return status;
  size_t size = 0;
  for (const auto [name, value] : headers) size += HeaderBytes(name, value);
  if (size <= kLimit) return {};
  return {StatusCode::kResourceExhausted, fmt::format("{} bytes of metadata are over the limit of {}", size, kLimit)};
}

std::optional<ContentType> ParseContentType(std::string_view value) {
  constexpr std::string_view kGrpc = "application/grpc";
  if (value == kGrpc) return ContentType::kProtobuf;
  if (!EqualsIgnoringCase(value.substr(0, kGrpc.size()), "application/grpc")) return std::nullopt;
  const std::string_view subtype = value.substr(0, value.find_first_of("; ")).substr(kGrpc.size());
  if (subtype.empty() || EqualsIgnoringCase(subtype, "+proto")) return ContentType::kProtobuf;
  if (EqualsIgnoringCase(subtype, "+json")) return ContentType::kJson;
  if (EqualsIgnoringCase(subtype, "+flatbuffers")) return ContentType::kFlatBuffers;
  return subtype.starts_with('+') ? std::optional(ContentType::kRaw) : std::nullopt;
}

std::string_view ContentTypeName(ContentType type) {
  if (type == ContentType::kJson) return "application/grpc+json";
  return type == ContentType::kFlatBuffers ? "application/grpc+flatbuffers" : "application/grpc";
}

std::optional<Compression> ParseEncoding(std::string_view value) {
  if (EqualsIgnoringCase(value, "identity")) return Compression::kNone;
  if (EqualsIgnoringCase(value, "gzip")) return Compression::kGzip;
  if (EqualsIgnoringCase(value, "deflate")) return Compression::kZlib;
  return std::nullopt;
}

std::string_view EncodingName(Compression compression) {
  if (compression == Compression::kGzip) return "gzip";
  return compression == Compression::kZlib ? "deflate" : "";
}

std::optional<std::chrono::milliseconds> ParseTimeout(std::string_view value) {
  using namespace std::chrono;
  if (value.empty()) return std::nullopt;
  const std::optional<uint32_t> number = ParseDecimal<uint32_t>(value.substr(0, value.size() - 1));
  if (!number || *number > kLargestTimeoutNumber) return std::nullopt;
  // Far enough to be never, and near enough to count in nanoseconds.
  constexpr milliseconds kLongest = years(50);
  switch (value.back()) {
    case 'H':
      return std::min<milliseconds>(hours(*number), kLongest);
    case 'M':
      return std::min<milliseconds>(minutes(*number), kLongest);
    case 'S':
      return seconds(*number);
    case 'm':
      return milliseconds(*number);
    case 'u':
      return ceil<milliseconds>(microseconds(*number));
    case 'n':
      return ceil<milliseconds>(nanoseconds(*number));
    default:
      return std::nullopt;
  }
}

std::string FormatTimeout(std::chrono::milliseconds timeout) {
  if (timeout.count() <= kLargestTimeoutNumber) return std::to_string(timeout.count()) + 'm';
  const int64_t seconds = std::chrono::ceil<std::chrono::seconds>(timeout).count();
  return std::to_string(std::min(seconds, kLargestTimeoutNumber)) + 'S';
}

void AddStatusHeaders(const Status& status, Metadata& headers) {
  headers.Add("grpc-status", std::to_string(static_cast<int>(status.code())));
  if (!status.message().empty()) headers.Add("grpc-message", PercentEncode(status.message(), kLongestMessage));
  if (status.wire_code() != 0) headers.Add(kWireCodeHeader, std::to_string(status.wire_code()));
  if (status.app_code() != 0) headers.Add(kAppCodeHeader, std::to_string(status.app_code()));
  if (status.not_run()) headers.Add(kNotRunHeader, "1");
}

bool StatusReader::Read(std::string_view name, std::string_view value) {
  if (name == "grpc-status") {
    const std::optional<uint8_t> code = ParseDecimal<uint8_t>(value);
    const bool known = code && *code <= static_cast<uint8_t>(StatusCode::kUnauthenticated);
    code_ = known ? static_cast<StatusCode>(*code) : StatusCode::kUnknown;
  } else if (name == "grpc-message") {
    message_ = PercentDecode(value);
  } else if (name == kWireCodeHeader) {
    wire_code_ = ParseDecimal<int32_t>(value).value_or(0);
  } else if (name == kAppCodeHeader) {
    app_code_ = ParseDecimal<int32_t>(value).value_or(0);
  } else if (name == kNotRunHeader) {
    not_run_ = value == "1";
  } else {
    return false;
  }
  return true;
}

std::optional<Status> StatusReader::Take() {
  if (!code_) return std::nullopt;
  if (*code_ == StatusCode::kOk) return Status();
  Status status = Status(*code_, std::move(message_)).WithWireCode(wire_code_).WithAppCode(app_code_);
  return not_run_ ? std::move(status).WithNotRun() : std::move(status);
}

StatusCode CodeOfHttpStatus(int http_status) {
  switch (http_status) {
    case 400:
      return StatusCode::kInternal;
    case 401:
      return StatusCode::kUnauthenticated;
    case 403:
      return StatusCode::kPermissionDenied;
    case 404:
      return StatusCode::kUnimplemented;
    case 429:
    case 502:
    case 503:
    case 504:
      return StatusCode::kUnavailable;
    default:
      return StatusCode::kUnknown;
  }
}

Status StatusOfReset(uint32_t error_code) {
  std::string message = fmt::format("the stream was reset with {}", nghttp2_http2_strerror(error_code));
  switch (error_code) {
    case NGHTTP2_REFUSED_STREAM:
      return Status(StatusCode::kUnavailable, std::move(message)).WithNotRun();
    case NGHTTP2_CANCEL:
      return {StatusCode::kCancelled, std::move(message)};
    case NGHTTP2_ENHANCE_YOUR_CALM:
      return {StatusCode::kResourceExhausted, std::move(message)};
    case NGHTTP2_INADEQUATE_SECURITY:
      return {StatusCode::kPermissionDenied, std::move(message)};
    default:
      return {StatusCode::kInternal, std::move(message)};
  }
}

}  // namespace trpc::internal::grpc
