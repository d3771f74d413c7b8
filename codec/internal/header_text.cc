#include "trpc/codec/internal/header_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

namespace trpc::internal {
namespace {

bool IsBinaryKey(std::string_view name) { return name.ends_with("-bin"); }

bool IsTokenCharacter(char c) {
  return absl::ascii_isalnum(c) || std::string_view("!#$%&'*+-.^_`|~").find(c) != std::string_view::npos;
}

bool ContinuesCharacter(char c) { return (static_cast<uint8_t>(c) & 0xc0) == 0x80; }

Status BadEntry(std::string_view key, std::string_view fault) {
  constexpr size_t kLongestQuote = 100;
  return {StatusCode::kInvalidArgument, fmt::format("metadata \"{}\" {}", PercentEncode(key, kLongestQuote), fault)};
}

}  // namespace

bool EqualsIgnoringCase(std::string_view left, std::string_view right) {
  return left == right || absl::EqualsIgnoreCase({left.data(), left.size()}, {right.data(), right.size()});
}

bool IsVisible(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7f'; });
}

std::string PercentEncode(std::string_view text, size_t max_size) {
  std::string encoded;
  size_t character_start = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (!ContinuesCharacter(c)) character_start = encoded.size();
    const bool outer_space = c == ' ' && (i == 0 || i + 1 == text.size());
    if (absl::ascii_isprint(c) && c != '%' && !outer_space) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
    if (encoded.size() > max_size) {
      encoded.resize(character_start);
      encoded.resize(encoded.find_last_not_of(' ') + 1);
      break;
    }
  }
  return encoded;
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  while (!text.empty()) {
    uint8_t byte = 0;
    const bool escape = text.size() >= 3 && text[0] == '%' &&
                        std::from_chars(text.data() + 1, text.data() + 3, byte, 16).ptr == text.data() + 3;
    decoded += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return decoded;
}

bool IsTransportHeader(std::string_view name) {
  static constexpr auto kNames = std::to_array<std::string_view>({"te",
                                                                  "user-agent",
                                                                  "content-type",
                                                                  "content-length",
                                                                  "content-encoding",
                                                                  "accept-encoding",
                                                                  "host",
                                                                  "connection",
                                                                  "keep-alive",
                                                                  "proxy-connection",
                                                                  "transfer-encoding",
                                                                  "trailer",
                                                                  "upgrade",
                                                                  "expect",
                                                                  "trpc-caller",
                                                                  "trpc-callee",
                                                                  "trpc-call-type",
                                                                  "trpc-timeout",
                                                                  "trpc-error-msg",
                                                                  "trpc-trans-info",
                                                                  kWireCodeHeader,
                                                                  kAppCodeHeader,
                                                                  kNotRunHeader});
  // gRPC's binary headers, such as grpc-status-details-bin and grpc-trace-bin, are set by applications.
  if (name.starts_with("grpc-")) return !IsBinaryKey(name);
  return name.starts_with(':') || std::ranges::find(kNames, name) != kNames.end();
}

Status AddHeaders(const Metadata& metadata, Metadata& headers) {
  for (const auto [key, value] : metadata) {
    if (key.empty() || !std::ranges::all_of(key, IsTokenCharacter)) return BadEntry(key, "is not a valid header name");
    const std::string name = absl::AsciiStrToLower({key.data(), key.size()});
    if (IsTransportHeader(name)) continue;
    if (IsBinaryKey(name)) {
      const std::string encoded = absl::Base64Escape({value.data(), value.size()});
      headers.Add(name, std::string_view(encoded).substr(0, encoded.find('=')));
    } else if (std::ranges::any_of(value, [](char c) { return c != '\t' && absl::ascii_iscntrl(c); })) {
      return BadEntry(key, "has a control character in its value, which needs a key that ends in \"-bin\"");
    } else {
      const absl::string_view stripped = absl::StripAsciiWhitespace({value.data(), value.size()});
      headers.Add(name, {stripped.data(), stripped.size()});
    }
  }
  return {};
}

Status AddMetadata(std::string_view name, std::string_view value, Metadata& metadata) {
  if (IsTransportHeader(name)) return {};
  if (!IsBinaryKey(name)) {
    metadata.Add(name, value);
    return {};
  }
  // A proxy may have joined the values of one key. Each costs a copy of the key, so their number is limited.
  constexpr ptrdiff_t kMostJoined = 16;
  if (std::ranges::count(value, ',') >= kMostJoined) return BadEntry(name, "joins over 16 values");
  for (const absl::string_view part : absl::StrSplit(absl::string_view(value.data(), value.size()), ',')) {
    std::string decoded;
    if (!absl::Base64Unescape(absl::StripAsciiWhitespace(part), &decoded)) return BadEntry(name, "is not base64");
    metadata.Add(name, decoded);
  }
  return {};
}

}  // namespace trpc::internal
