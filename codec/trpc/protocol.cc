#include "trpc/codec/trpc/protocol.h"

#include "trpc/codec/trpc/internal/trpc_codec.h"

namespace trpc {

using internal::TrpcCodec;

std::unique_ptr<Codec> TrpcProtocol::NewServerCodec(const CodecOptions& options) const {
  return std::make_unique<TrpcCodec>(TrpcCodec::End::kServer, options);
}

std::unique_ptr<Codec> TrpcProtocol::NewClientCodec(const CodecOptions& options) const {
  return std::make_unique<TrpcCodec>(TrpcCodec::End::kClient, options);
}

}  // namespace trpc
