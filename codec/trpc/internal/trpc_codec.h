#pragma once

#include <cstddef>
#include <cstdint>

#include "trpc/codec/codec.h"

namespace trpc::internal {

// Either end of a tRPC connection. Its two halves are in decode.cc and encode.cc.
class TrpcCodec final : public Codec {
 public:
  enum class End : uint8_t { kServer, kClient };

  TrpcCodec(End end, const CodecOptions& options)
      : max_frame_size_(options.max_frame_size), end_(end), must_ask_(options.wants_goodbye) {
    state_.client_awaits_open = true;
    state_.leaves_requests = true;
  }

  Result<bool> Decode(Buffer& input, Frame& frame) override;
  Status Encode(Frame& frame, Buffer& output) override;
  void EncodeGoodbye(Buffer& output) override;

 private:
  const size_t max_frame_size_;
  const End end_;
  // For the goodbye: a client has yet to ask, and a server has been asked.
  bool must_ask_;
  bool asked_ = false;
  // The frame that is arriving has a sound protobuf header, which need not be parsed again until the frame is whole.
  bool header_checked_ = false;
};

}  // namespace trpc::internal
