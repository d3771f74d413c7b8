#include "trpc/codec/http/internal/headers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "trpc/codec/http/internal/message_reader.h"
#include "trpc/codec/http/internal/message_writer.h"
#include "trpc/codec/internal/header_text.h"
#include "trpc/codec/internal/json_text.h"

namespace trpc::internal {
namespace {

constexpr std::string_view kTransInfo = "trpc-trans-info";

// The first of each content type is the one that we send.
constexpr auto kMediaTypes = std::to_array<MediaType>({{"application/json", ContentType::kJson},
                                                       {"application/protobuf", ContentType::kProtobuf},
                                                       {"application/x-protobuf", ContentType::kProtobuf},
                                                       {"application/proto", ContentType::kProtobuf},
                                                       {"application/pb", ContentType::kProtobuf},
                                                       {"application/octet-stream", ContentType::kRaw},
                                                       {"application/flatbuffer", ContentType::kFlatBuffers}});

struct Encoding {
  std::string_view name;
  Compression compression;
};
constexpr auto kEncodings = std::to_array<Encoding>({{"identity", Compression::kNone},
                                                     {"gzip", Compression::kGzip},
                                                     {"x-gzip", Compression::kGzip},
                                                     {"deflate", Compression::kZlib},
                                                     {"snappy", Compression::kSnappy},
                                                     {"x-snappy-framed", Compression::kSnappyFramed},
                                                     {"x-snappy-block", Compression::kSnappyBlock},
                                                     {"lz4", Compression::kLz4Frame},
                                                     {"x-lz4-block", Compression::kLz4Block}});

bool BelongsToTransport(std::string_view name) {
  static constexpr auto kAlso =
      std::to_array<std::string_view>({"accept", "date", "server", "trpc-version", "trpc-call-type", "trpc-request-id",
                                       "trpc-message-type", "x-content-type-options"});
  return IsTransportHeader(name) || std::ranges::find(kAlso, name) != kAlso.end();
}

// Those that only the codec may write.
bool IsReserved(std::string_view name) {
  static constexpr auto kNames =
      std::to_array<std::string_view>({"content-length", "transfer-encoding", "connection", "keep-alive", "upgrade",
                                       "proxy-connection", "te", "trailer", "expect", "trpc-timeout"});
  return std::ranges::find(kNames, name) != kNames.end();
}

bool IsStartLineKey(std::string_view key) { return key == kVerbKey || key == kTargetKey || key == kStatusKey; }

// Calls `transport(name, value)` for the headers that are not metadata.
template <typename Transport>
Status ReadHeaders(const Metadata& headers, Metadata& metadata, Transport transport) {
  // Searched once for each header.
  constexpr size_t kLongestList = 256;
  const std::string_view hop_by_hop = headers.Find("connection").value_or("").substr(0, kLongestList);
  for (const auto [name, value] : headers) {
    const bool is_transport = BelongsToTransport(name);
    if (!is_transport && ListHas(hop_by_hop, name)) continue;
    Status status = is_transport ? transport(name, value) : AddMetadata(name, value, metadata);
    if (!status.ok()) return HttpFault(400, std::string(status.message()));
  }
  return {};
}

void WriteHeaders(const Metadata& headers, Buffer& head) {
  for (const auto [name, value] : headers) WriteHeader(name, value, head);
}

}  // namespace

std::string_view MainValue(std::string_view value) {
  const absl::string_view main =
      absl::StripAsciiWhitespace(absl::string_view(value.data(), value.size()).substr(0, value.find(';')));
  return {main.data(), main.size()};
}

bool ListHas(std::string_view list, std::string_view item) {
  while (!list.empty()) {
    const std::string_view element = list.substr(0, list.find(','));
    if (EqualsIgnoringCase(MainValue(element), item)) return true;
    list.remove_prefix(std::min(element.size() + 1, list.size()));
  }
  return false;
}

const MediaType* FindMediaType(std::string_view content_type) {
  const std::string_view name = MainValue(content_type);
  const auto* const found =
      std::ranges::find_if(kMediaTypes, [name](const MediaType& type) { return EqualsIgnoringCase(type.name, name); });
  return found != kMediaTypes.end() ? found : nullptr;
}

const MediaType& MediaTypeOf(ContentType content_type) {
  const auto* const found = std::ranges::find(kMediaTypes, content_type, &MediaType::content_type);
  return found != kMediaTypes.end() ? *found : MediaTypeOf(ContentType::kRaw);
}

Result<Compression> ReadCompression(const Metadata& headers) {
  const std::string_view name = headers.Find("content-encoding").value_or("");
  if (name.empty()) return Compression::kNone;
  for (const Encoding& encoding : kEncodings) {
    if (EqualsIgnoringCase(encoding.name, name)) return encoding.compression;
  }
  return HttpFault(415, fmt::format("Content-Encoding \"{}\" is not supported: use gzip, deflate, snappy or lz4",
                                    PercentEncode(name, 100)));
}

std::string_view ContentEncodingOf(Compression compression) {
  const auto* const found = std::ranges::find(kEncodings, compression, &Encoding::compression);
  return (found != kEncodings.end() ? *found : kEncodings.front()).name;
}

Status ReadCallMetadata(const Metadata& headers, Metadata& metadata) {
  return ReadHeaders(headers, metadata, [&metadata](std::string_view name, std::string_view value) {
    if (name != kTransInfo || value.empty()) return Status();
    JsonScanner json(value);
    if (TakeMetadataJson(json, metadata) && json.AtEnd()) return Status();
    return Status(StatusCode::kInvalidArgument, "trpc-trans-info is not a JSON object with values in base64");
  });
}

Status ReadPlainMetadata(const Metadata& headers, Metadata& metadata) {
  return ReadHeaders(headers, metadata, [&metadata](std::string_view name, std::string_view value) {
    metadata.Add(std::string(":").append(name), value);
    return Status();
  });
}

void WriteCallMetadata(const Metadata& metadata, Buffer& head) {
  Metadata headers;
  Metadata others;
  for (const Metadata::Entry entry : metadata) {
    if (entry.first.starts_with(':')) continue;
    if (!AddHeaders({entry}, headers).ok()) others.Add(entry.first, entry.second);
  }
  WriteHeaders(headers, head);
  if (others.empty()) return;
  std::string json;
  AppendMetadataJson(others, json);
  WriteHeader(kTransInfo, json, head);
}

Status WritePlainMetadata(const Metadata& metadata, Buffer& head) {
  Metadata headers;
  for (const auto [key, value] : metadata) {
    if (!key.starts_with(':')) {
      if (Status status = AddHeaders({{key, value}}, headers); !status.ok()) return status;
      continue;
    }
    const std::string_view name = key.substr(1);
    if (IsStartLineKey(key) || IsReserved(name)) continue;
    const auto breaks_out = [](char c) { return c != '\t' && absl::ascii_iscntrl(c); };
    const auto in_name = [](char c) { return absl::ascii_islower(c) || c == '-'; };
    if (name.empty() || !std::ranges::all_of(name, in_name) || std::ranges::any_of(value, breaks_out)) {
      return {StatusCode::kInvalidArgument,
              fmt::format("the header \"{}\" has a character that it cannot hold", PercentEncode(name, 100))};
    }
    headers.Add(name, value);
  }
  WriteHeaders(headers, head);
  return {};
}

void AddPlainHeaders(const Metadata& headers, Metadata& metadata) {
  for (const auto [key, value] : headers) {
    const std::string name = absl::AsciiStrToLower({key.data(), key.size()});
    metadata.Add(BelongsToTransport(name) ? ":" + name : name, value);
  }
}

Metadata PlainHeaders(const Metadata& metadata) {
  Metadata headers;
  for (const auto [key, value] : metadata) {
    if (!IsStartLineKey(key)) headers.Add(key.substr(key.starts_with(':') ? 1 : 0), value);
  }
  return headers;
}

void AppendMetadataJson(const Metadata& metadata, std::string& json) {
  json += '{';
  for (const auto [key, value] : metadata) {
    if (json.back() != '{') json += ',';
    AppendJsonString(key, json);
    json += fmt::format(":\"{}\"", absl::Base64Escape({value.data(), value.size()}));
  }
  json += '}';
}

bool TakeMetadataJson(JsonScanner& json, Metadata& metadata) {
  std::string text;
  std::string value;
  return json.TakeObject([&](const std::string& key) {
    if (!json.TakeString(text) || !absl::Base64Unescape(text, &value)) return false;
    if (!key.starts_with(':')) metadata.Add(key, value);
    return true;
  });
}

}  // namespace trpc::internal
