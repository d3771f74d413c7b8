#pragma once

#include <cstdint>
#include <memory>

#include "trpc/codec/codec.h"

namespace trpc {

class TrpcProtocol final : public Protocol {
 public:
  std::unique_ptr<Codec> NewServerCodec(const CodecOptions& options) const override;
  std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const override;
};

}  // namespace trpc
