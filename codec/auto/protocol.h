#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "trpc/codec/codec.h"
#include "trpc/codec/grpc/protocol.h"
#include "trpc/codec/http/protocol.h"
#include "trpc/codec/trpc/protocol.h"

namespace trpc {

// tRPC, gRPC and HTTP/1.1 on one port of a server. A connection speaks the one that its first bytes show.
class AutoProtocol final : public Protocol {
 public:
  // These are tRPC's, whose server says nothing until it is asked.
  std::unique_ptr<Codec> NewServerCodec(const CodecOptions& options) const override;
  std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const override;

  const Protocol* Identify(const Buffer& input) const override;
  bool has_client() const override { return false; }
  bool has_heartbeat() const override { return grpc_.has_heartbeat(); }
  bool serves_http_routes() const override { return true; }
  std::span<const std::string_view> alpn_names() const override;

 private:
  TrpcProtocol trpc_;
  GrpcProtocol grpc_;
  HttpProtocol http_;
};

}  // namespace trpc
