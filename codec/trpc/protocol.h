#pragma once

#include <memory>

#include "trpc/codec/codec.h"

namespace trpc {

// tRPC's own protocol. A frame's `codec_state` is its version byte. Only kUnary and kOpen name a format on the wire: a
// stream's kData frames are in the format of its kOpen. kReset is for streams, as a unary call cannot be cancelled.
class TrpcProtocol final : public Protocol {
 public:
  std::unique_ptr<Codec> NewServerCodec(const CodecOptions& options) const override;
  std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const override;
};

}  // namespace trpc
