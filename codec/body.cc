#include "trpc/codec/body.h"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message.h>
#include <google/protobuf/util/json_util.h>

#include <climits>
#include <string>
#include <string_view>
#include <tuple>

#include "trpc/codec/compression.h"
#include "trpc/codec/internal/buffer_streams.h"
#include "trpc/codec/internal/direct_json.h"
#include "trpc/codec/internal/flatten.h"
#include "trpc/codec/internal/protobuf_log.h"

namespace trpc {
namespace {

using google::protobuf::Message;

constexpr size_t kMaxMessageSize = INT_MAX;

[[maybe_unused]] const bool kProtobufLogIsThinned = internal::ThinProtobufLog();

// The library's explanations quote the input, which may be of any length.
std::string_view Shorten(std::string_view explanation) {
  constexpr size_t kLongest = 200;
  return explanation.substr(0, std::min(explanation.find('\n'), kLongest));
}

[[gnu::cold]] Status Unsupported(ContentType type, const Message& message) {
  std::string name = std::to_string(static_cast<int>(type));
  if (type == ContentType::kFlatBuffers) name = "FlatBuffers";
  if (type == ContentType::kRaw) name = "raw bytes";
  return {StatusCode::kInvalidArgument,
          fmt::format("content type {} cannot hold a {}: use protobuf or JSON", name, message.GetTypeName())};
}

[[gnu::cold]] Status Incomplete(StatusCode code, const Message& message) {
  return {code, fmt::format("{} lacks required fields: {}", message.GetTypeName(),
                            Shorten(message.InitializationErrorString()))};
}

[[gnu::cold]] Status TooLarge(size_t size, const Message& message) {
  return {StatusCode::kResourceExhausted,
          fmt::format("a {} of {} bytes is over protobuf's limit of 2 GiB", message.GetTypeName(), size)};
}

[[gnu::cold]] Status Malformed(const Message& message) {
  return {StatusCode::kInvalidArgument, fmt::format("the body is not a valid {}", message.GetTypeName())};
}

[[gnu::noinline]] void WriteInPieces(const Message& message, size_t size, Buffer& body) {
  internal::BufferOutputStream stream(body, size);
  google::protobuf::io::CodedOutputStream coded(&stream);
  message.SerializeWithCachedSizes(&coded);
}

Status WriteProtobuf(const Message& message, Buffer& body) {
  const size_t size = message.ByteSizeLong();
  if (size > Buffer::kMaxBlockSize) [[unlikely]] {
    if (size > kMaxMessageSize) return TooLarge(size, message);
    WriteInPieces(message, size, body);
  } else if (size != 0) {
    std::ignore = message.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(body.Reserve(size).data()));
    body.Commit(size);
  }
  return {};
}

[[gnu::noinline]] bool ReadInPieces(const Buffer& body, Message& message) {
  internal::BufferInputStream stream(body);
  // Told the size, the parser allocates a long string once.
  return message.ParsePartialFromBoundedZeroCopyStream(&stream, static_cast<int>(body.size()));
}

// Parses partially, because the library would log the missing fields, on a peer's say-so.
Status ReadProtobuf(const Buffer& body, Message& message) {
  const std::string_view front = body.front();
  const bool parsed = front.size() == body.size()
                          ? message.ParsePartialFromArray(front.data(), static_cast<int>(front.size()))
                          : ReadInPieces(body, message);
  return parsed ? Status() : Malformed(message);
}

[[gnu::noinline]] Status WriteJson(const Message& message, Buffer& body) {
  if (internal::WriteJsonDirectly(message, body)) return {};
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  std::string json;
  if (const auto status = google::protobuf::util::MessageToJsonString(message, &json, options); !status.ok()) {
    return {StatusCode::kInternal, fmt::format("cannot write a {} as JSON: {}", message.GetTypeName(),
                                               Shorten(std::string(status.message())))};
  }
  body.Append(json);
  return {};
}

[[gnu::noinline]] Status ReadJson(Buffer& body, Message& message) {
  if (body.empty()) return {};
  std::string_view json = internal::Flatten(body);
  // From a file that an editor on Windows has saved.
  if (constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf"; json.starts_with(kByteOrderMark)) {
    json.remove_prefix(kByteOrderMark.size());
  }
  if (internal::ReadJsonDirectly(json, message)) return {};
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto status = google::protobuf::util::JsonStringToMessage({json.data(), json.size()}, &message, options);
  if (status.ok()) return {};
  return {StatusCode::kInvalidArgument, fmt::format("the body is not valid JSON for a {}: {}", message.GetTypeName(),
                                                    Shorten(std::string(status.message())))};
}

bool HoldsMessages(ContentType type) { return type == ContentType::kProtobuf || type == ContentType::kJson; }

}  // namespace

Status WriteBody(const Message& message, BodyFormat format, Buffer& body) {
  if (!HoldsMessages(format.content_type)) return Unsupported(format.content_type, message);
  if (!message.IsInitialized()) return Incomplete(StatusCode::kInternal, message);
  Status status = format.content_type == ContentType::kJson ? WriteJson(message, body) : WriteProtobuf(message, body);
  if (status.ok() && format.compression != Compression::kNone) return Compress(body, format);
  return status;
}

Status ReadBody(Buffer& body, BodyFormat& format, size_t max_size, Message& message) {
  if (!HoldsMessages(format.content_type)) return Unsupported(format.content_type, message);
  if (format.compression != Compression::kNone) {
    if (Status status = Decompress(body, format, max_size); !status.ok()) return status;
  }
  if (body.size() > kMaxMessageSize) return TooLarge(body.size(), message);
  Status status = format.content_type == ContentType::kJson ? ReadJson(body, message) : ReadProtobuf(body, message);
  if (status.ok() && !message.IsInitialized()) return Incomplete(StatusCode::kInvalidArgument, message);
  return status;
}

}  // namespace trpc
