#include "trpc/codec/auto/protocol.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

namespace trpc {

std::unique_ptr<Codec> AutoProtocol::NewServerCodec(const CodecOptions& options) const {
  return trpc_.NewServerCodec(options);
}

std::unique_ptr<Codec> AutoProtocol::NewClientCodec(const CodecOptions& options) const {
  return trpc_.NewClientCodec(options);
}

const Protocol* AutoProtocol::Identify(const Buffer& input) const {
  // HTTP/2 starts with this verb, which HTTP/1.1 reserves for it.
  constexpr std::string_view kHttp2 = "PRI ";
  std::array<char, kHttp2.size()> scratch;
  const std::string_view start = input.Peek(std::span(scratch).first(std::min(input.size(), scratch.size())));
  if (kHttp2.starts_with(start)) return start == kHttp2 ? &grpc_ : nullptr;
  if (absl::ascii_isalpha(start[0]) || start[0] == '\r' || start[0] == '\n') return &http_;
  // Its codec refuses whatever lacks its magic number.
  return &trpc_;
}

std::span<const std::string_view> AutoProtocol::alpn_names() const {
  // HTTP/2 here is only for gRPC, whose clients offer nothing else. curl and browsers offer both.
  static constexpr std::array<std::string_view, 2> kNames = {"http/1.1", "h2"};
  return kNames;
}

}  // namespace trpc
