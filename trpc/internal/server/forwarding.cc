#include "trpc/internal/server/forwarding.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <string>

#include "trpc/codec/internal/header_text.h"

namespace trpc::internal {

bool IsForwarded(std::string_view key) {
  static constexpr auto kNames = std::to_array<std::string_view>({"authorization",
                                                                  "cookie",
                                                                  "cookie2",
                                                                  "set-cookie",
                                                                  "x-api-key",
                                                                  "accept",
                                                                  "accept-charset",
                                                                  "cache-control",
                                                                  "pragma",
                                                                  "range",
                                                                  "if-match",
                                                                  "if-none-match",
                                                                  "if-modified-since",
                                                                  "if-unmodified-since",
                                                                  "if-range",
                                                                  "origin",
                                                                  "referer",
                                                                  "via",
                                                                  "forwarded",
                                                                  "x-real-ip",
                                                                  "http2-settings",
                                                                  "content-md5",
                                                                  "content-range",
                                                                  "grpc-status-details-bin"});
  static constexpr auto kPrefixes = std::to_array<std::string_view>({"proxy-", "sec-", "x-forwarded-"});
  const std::string name = absl::AsciiStrToLower({key.data(), key.size()});
  return !IsTransportHeader(name) && std::ranges::find(kNames, name) == kNames.end() &&
         std::ranges::none_of(kPrefixes, [&name](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace trpc::internal
