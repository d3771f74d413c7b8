#include "trpc/codec/grpc/protocol.h"

#include <array>

#include "trpc/codec/grpc/internal/client_codec.h"
#include "trpc/codec/grpc/internal/server_codec.h"

namespace trpc {

std::unique_ptr<Codec> GrpcProtocol::NewServerCodec(const CodecOptions& options) const {
  return std::make_unique<internal::grpc::ServerCodec>(options);
}

std::unique_ptr<Codec> GrpcProtocol::NewClientCodec(const CodecOptions& options) const {
  return std::make_unique<internal::grpc::ClientCodec>(options);
}

std::span<const std::string_view> GrpcProtocol::alpn_names() const {
  static constexpr std::array<std::string_view, 1> kNames = {"h2"};
  return kNames;
}

}  // namespace trpc
