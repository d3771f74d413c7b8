#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "trpc/codec/codec.h"

namespace trpc {

// gRPC over HTTP/2. A server's codec gives a unary method's request as one kUnary frame, and answers by itself whatever
// is not a sound gRPC request. There are no attachments. To other servers a one-way call is a plain unary call.
class GrpcProtocol final : public Protocol {
 public:
  std::unique_ptr<Codec> NewServerCodec(const CodecOptions& options) const override;
  std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const override;
  bool has_heartbeat() const override { return true; }
  bool compresses_each_message() const override { return true; }
  std::span<const std::string_view> alpn_names() const override;
};

}  // namespace trpc
