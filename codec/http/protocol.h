#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "trpc/codec/codec.h"

namespace trpc {

// HTTP/1.1, which carries one request at a time. A frame whose method is a path, such as "/package.Service/Method", is
// a call: a POST, answered with a message or with server-sent events. A frame whose method starts with a verb, such as
// "GET /users/{id}", is a plain request, whose request line, status and transport headers are metadata with keys that
// start with ':'.
class HttpProtocol final : public Protocol {
 public:
  std::unique_ptr<Codec> NewServerCodec(const CodecOptions& options) const override;
  std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const override;

  bool multiplexes() const override { return false; }
  bool compresses_each_message() const override { return true; }
  bool serves_http_routes() const override { return true; }
  std::span<const std::string_view> alpn_names() const override { return {&kAlpnName, 1}; }

 private:
  static constexpr std::string_view kAlpnName = "http/1.1";
};

}  // namespace trpc
