#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string_view>
#include <utility>

#include "trpc/codec/codec.h"

namespace trpc::internal {

// Makes calls of a protocol that has only messages: the next message named `method` answers the oldest unanswered one.
// Others, such as heartbeats, are skipped.
class BenchEchoCodec final : public Codec {
 public:
  BenchEchoCodec(std::unique_ptr<Codec> codec, std::string_view method) : codec_(std::move(codec)), method_(method) {}

  Result<bool> Decode(Buffer& input, Frame& frame) override {
    for (;; frame.Clear()) {
      if (Result<bool> decoded = codec_->Decode(input, frame); !decoded.ok() || !*decoded) return decoded;
      if (frame.method == method_ && !unanswered_.empty()) break;
    }
    frame.id = unanswered_.front();
    unanswered_.pop_front();
    return true;
  }

  Status Encode(Frame& frame, Buffer& output) override {
    unanswered_.push_back(frame.id);
    return codec_->Encode(frame, output);
  }

  void Flush(Buffer& output) override { codec_->Flush(output); }

 private:
  const std::unique_ptr<Codec> codec_;
  const std::string_view method_;
  std::deque<uint32_t> unanswered_;
};

}  // namespace trpc::internal
