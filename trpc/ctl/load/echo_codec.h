#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "trpc/codec/codec.h"

namespace trpc::ctl {

// Makes calls of a protocol that has only messages: a message answers the oldest unanswered one of the same name.
// Others, such as heartbeats, are skipped. The names that it is given to encode must outlive it.
class EchoCodec final : public Codec {
 public:
  explicit EchoCodec(std::unique_ptr<Codec> codec) : codec_(std::move(codec)) {}

  Result<bool> Decode(Buffer& input, Frame& frame) override {
    for (;; frame.Clear()) {
      if (Result<bool> decoded = codec_->Decode(input, frame); !decoded.ok() || !*decoded) return decoded;
      const auto found = unanswered_.find(frame.method);
      if (found == unanswered_.end() || found->second.empty()) continue;
      frame.id = found->second.front();
      found->second.pop_front();
      return true;
    }
  }

  Status Encode(Frame& frame, Buffer& output) override {
    if (frame.kind != Frame::Kind::kUnary) return {};
    unanswered_[frame.method].push_back(frame.id);
    return codec_->Encode(frame, output);
  }

  void Flush(Buffer& output) override { codec_->Flush(output); }

 private:
  const std::unique_ptr<Codec> codec_;
  std::map<std::string_view, std::deque<uint32_t>> unanswered_;
};

}  // namespace trpc::ctl
