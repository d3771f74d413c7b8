#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "trpc/codec/frame.h"
#include "trpc/codec/http/internal/message_reader.h"

namespace trpc::internal {

// A stream's flow control, which HTTP/1.1 leaves to TCP: the codec stops decoding while the reader is a window behind,
// and gives the writer back whatever has gone to the output.
class StreamWindows {
 public:
  explicit StreamWindows(uint32_t size) : size_(std::max<uint32_t>(size, 1)), room_(size_) {}

  uint32_t size() const { return size_; }

  bool may_decode() const { return room_ > 0; }
  void OnDecoded(size_t bytes) { room_ -= static_cast<int64_t>(bytes); }
  void OnConsumed(uint32_t bytes) { room_ += bytes; }
  // Makes `frame` a kData with what has arrived of a plain body, if any has and the stream's reader has room.
  Result<bool> DecodePiece(HttpReader& reader, Buffer& input, size_t max_size, Frame& frame) {
    constexpr size_t kLargestPiece = size_t{64} << 10;
    if (!may_decode()) return false;
    Buffer piece;
    if (Status status = reader.ReadBody(input, piece, std::min(kLargestPiece, max_size)); !status.ok()) return status;
    if (piece.empty()) return false;
    OnDecoded(piece.size());
    frame.kind = Frame::Kind::kData;
    frame.format.content_type = ContentType::kRaw;
    frame.body = std::move(piece);
    return true;
  }

  void OnEncoded(size_t bytes) { owed_ += bytes; }
  bool owes() const { return owed_ > size_ / 4; }
  // Makes `frame` a kWindow, if it owes one.
  bool Repay(Frame& frame) {
    if (!owes()) return false;
    frame.kind = Frame::Kind::kWindow;
    frame.window = static_cast<uint32_t>(std::min<size_t>(owed_, INT32_MAX));
    owed_ -= frame.window;
    return true;
  }

 private:
  const uint32_t size_;
  int64_t room_;
  size_t owed_ = 0;
};

}  // namespace trpc::internal
