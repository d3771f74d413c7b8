#pragma once

// What HTTP's headers stand for in a frame.

#include <optional>
#include <string>
#include <string_view>

#include "trpc/codec/format.h"
#include "trpc/codec/internal/decimal.h"
#include "trpc/codec/metadata.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

class JsonScanner;

// The metadata of a plain request or response has these, and each transport header with a ':' before its name.
inline constexpr std::string_view kVerbKey = ":method";
inline constexpr std::string_view kTargetKey = ":path";
inline constexpr std::string_view kStatusKey = ":status";
inline constexpr std::string_view kLengthKey = ":content-length";

inline constexpr std::string_view kEventStreamType = "text/event-stream";

// A header's value without its parameters.
std::string_view MainValue(std::string_view value);
// Whether `item` is the main value of an element of a comma-separated list, in any letter case.
bool ListHas(std::string_view list, std::string_view item);

struct MediaType {
  std::string_view name;
  ContentType content_type;
};
// Null if calls cannot have this Content-Type.
const MediaType* FindMediaType(std::string_view content_type);
const MediaType& MediaTypeOf(ContentType content_type);

// From the Content-Encoding, if there is one.
Result<Compression> ReadCompression(const Metadata& headers);
std::string_view ContentEncodingOf(Compression compression);

// Headers to metadata and back. A call's metadata that no header can hold goes in trpc-trans-info; for a plain request
// or response it is an error. The writers leave out the headers that frame a message.
Status ReadCallMetadata(const Metadata& headers, Metadata& metadata);
Status ReadPlainMetadata(const Metadata& headers, Metadata& metadata);
void WriteCallMetadata(const Metadata& metadata, Buffer& head);
Status WritePlainMetadata(const Metadata& metadata, Buffer& head);

// Between the headers of a plain request or response as its handler or caller has them, and its metadata.
void AddPlainHeaders(const Metadata& headers, Metadata& metadata);
Metadata PlainHeaders(const Metadata& metadata);

// Metadata as a JSON object with values in base64.
void AppendMetadataJson(const Metadata& metadata, std::string& json);
bool TakeMetadataJson(JsonScanner& json, Metadata& metadata);

}  // namespace trpc::internal
