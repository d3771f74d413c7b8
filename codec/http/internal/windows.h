#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "trpc/codec/frame.h"

namespace trpc::internal {

// A stream's flow control, which HTTP/1.1 leaves to TCP: the codec stops decoding while the reader is a window behind,
// and gives the writer back whatever has gone to the output.
class StreamWindows {
 public:
  // The most of a body that one kData holds.
  static constexpr size_t kLargestPiece = size_t{64} << 10;

  explicit StreamWindows(uint32_t size) : size_(std::max<uint32_t>(size, 1)), room_(size_) {}

  uint32_t size() const { return size_; }

  bool may_decode() const { return room_ > 0; }
  void OnDecoded(size_t bytes) { room_ -= static_cast<int64_t>(bytes); }
  void OnConsumed(uint32_t bytes) { room_ += bytes; }

  void OnEncoded(size_t bytes) { owed_ += bytes; }
  bool owes() const { return owed_ > size_ / 4; }
  // Makes `frame` a kWindow.
  void Repay(Frame& frame) {
    frame.kind = Frame::Kind::kWindow;
    frame.window = static_cast<uint32_t>(std::min<size_t>(owed_, INT32_MAX));
    owed_ -= frame.window;
  }

 private:
  const uint32_t size_;
  int64_t room_;
  size_t owed_ = 0;
};

}  // namespace trpc::internal
