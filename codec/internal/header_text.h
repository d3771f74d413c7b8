#pragma once

// Metadata and error text in HTTP headers, for gRPC and HTTP/1.1 alike. Nothing that these produce can end a header or
// pass for one of the transport's own.

#include <cstddef>
#include <string>
#include <string_view>

#include "trpc/codec/metadata.h"
#include "trpc/runtime/status.h"

namespace trpc::internal {

bool EqualsIgnoringCase(std::string_view left, std::string_view right);
// Whether it is printable ASCII without spaces, and not empty.
bool IsVisible(std::string_view text);

// Writes as %XX each '%', each byte that is not printable ASCII, and a space at either end. Leaves out the characters
// that would take the result past `max_size`.
std::string PercentEncode(std::string_view text, size_t max_size = std::string::npos);
// Leaves a '%' that starts no escape as it is.
std::string PercentDecode(std::string_view text);

// The status's own fields, where the protocol has no place for them.
inline constexpr std::string_view kWireCodeHeader = "trpc-ret";
inline constexpr std::string_view kAppCodeHeader = "trpc-func-ret";
inline constexpr std::string_view kNotRunHeader = "trpc-not-run";

// Whether a header belongs to HTTP, gRPC or tRPC and so is never metadata. `name` is in lower case.
bool IsTransportHeader(std::string_view name);

// Adds each entry of `metadata` to `headers` as it goes on the wire: the key in lower case, and the value in base64 if
// the key ends in "-bin", else without spaces around it. Leaves out transport headers. Fails on a key that is not an
// HTTP token, and on a control character in a text value.
Status AddHeaders(const Metadata& metadata, Metadata& headers);

// The reverse, for one header whose `name` is in lower case. Fails on a "-bin" value that is not base64.
Status AddMetadata(std::string_view name, std::string_view value, Metadata& metadata);

}  // namespace trpc::internal
