#pragma once

// Protobuf's zero-copy streams over a Buffer, for messages that span several blocks.

#include <google/protobuf/io/zero_copy_stream.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "trpc/runtime/buffer.h"

namespace trpc::internal {

// Reads a buffer of less than 2 GiB, which stays as it is meanwhile.
class BufferInputStream final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit BufferInputStream(const Buffer& buffer) : slices_(buffer.slices()) {}

  bool Next(const void** data, int* size) override {
    for (; !slices_.empty() && offset_ == slices_.front().size(); offset_ = 0) slices_ = slices_.subspan(1);
    if (slices_.empty()) return false;
    *data = slices_.front().data() + offset_;
    *size = static_cast<int>(slices_.front().size() - offset_);
    offset_ = slices_.front().size();
    count_ += *size;
    return true;
  }
  void BackUp(int count) override {
    offset_ -= static_cast<size_t>(count);
    count_ -= count;
  }
  bool Skip(int count) override {
    const void* data = nullptr;
    for (int size = 0; count > 0; count -= size) {
      if (!Next(&data, &size)) return false;
    }
    BackUp(-count);
    return true;
  }
  int64_t ByteCount() const override { return count_; }

 private:
  std::span<const Buffer::Slice> slices_;
  size_t offset_ = 0;  // In the first of them.
  int64_t count_ = 0;
};

// Appends about `expected_size` bytes to a buffer, in the largest pooled blocks. They are all there once it is
// destroyed.
class BufferOutputStream final : public google::protobuf::io::ZeroCopyOutputStream {
 public:
  BufferOutputStream(Buffer& buffer, size_t expected_size) : buffer_(buffer), expected_size_(expected_size) {}
  ~BufferOutputStream() override { Commit(); }

  bool Next(void** data, int* size) override {
    Commit();
    const size_t left = expected_size_ - std::min(committed_, expected_size_);
    const std::span<char> room = buffer_.Reserve(std::min(left, Buffer::kMaxBlockSize));
    lent_ = room.size();
    *data = room.data();
    *size = static_cast<int>(lent_);
    return true;
  }
  void BackUp(int count) override { lent_ -= static_cast<size_t>(count); }
  int64_t ByteCount() const override { return static_cast<int64_t>(committed_ + lent_); }

 private:
  void Commit() {
    if (lent_ != 0) buffer_.Commit(lent_);
    committed_ += std::exchange(lent_, 0);
  }

  Buffer& buffer_;
  const size_t expected_size_;
  size_t committed_ = 0;
  size_t lent_ = 0;
};

}  // namespace trpc::internal
