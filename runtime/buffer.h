#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace trpc {

// A chain of slices of pooled, reference-counted blocks. Copying a buffer, or taking a part of it, shares the blocks.
// Bytes never change once committed, so buffers that share them may be used from different threads. An empty buffer
// holds no memory unless room is reserved in it.
class Buffer {
  struct Block;

 public:
  // One contiguous piece.
  class Slice {
   public:
    const char* data() const { return data_; }
    size_t size() const { return size_; }
    std::string_view view() const { return {data_, size_}; }

   private:
    friend class Buffer;
    Block* block_;
    char* data_;
    size_t size_;
  };

  Buffer() = default;
  // Copies the bytes.
  explicit Buffer(std::string_view bytes) { Append(bytes); }
  Buffer(const Buffer& other) { Link(other); }
  Buffer(Buffer&& other) noexcept { Adopt(other); }
  Buffer& operator=(const Buffer& other) { return *this = Buffer(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    if (this != &other) {
      Clear();
      Adopt(other);
    }
    return *this;
  }
  ~Buffer() { Clear(); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  void Clear() {
    if (begin_ != end_) Release();
  }

  // Reading. No size or offset may reach past the end.

  // The pieces in order. The last may be empty.
  std::span<const Slice> slices() const { return {begin_, end_}; }
  // The first piece: all of the buffer if it is contiguous.
  std::string_view front() const { return begin_ == end_ ? std::string_view() : begin_->view(); }
  // The first scratch.size() bytes, in place if they are contiguous and otherwise copied to `scratch`.
  std::string_view Peek(std::span<char> scratch) const {
    if (front().size() >= scratch.size()) return front().substr(0, scratch.size());
    CopyTo(scratch);
    return {scratch.data(), scratch.size()};
  }
  void CopyTo(std::span<char> out, size_t offset = 0) const;
  std::string ToString() const;
  // A part, sharing the memory.
  Buffer Sub(size_t offset, size_t size) const;
  // Moves the first `size` bytes to the end of `out`, sharing the memory.
  void TakeInto(size_t size, Buffer& out);
  Buffer Take(size_t size) {
    Buffer taken;
    TakeInto(size, taken);
    return taken;
  }
  // Releases the first `size` bytes.
  void Skip(size_t size) {
    if (size >= front().size()) {
      SkipSlices(size);
      return;
    }
    begin_->data_ += size;
    begin_->size_ -= size;
    size_ -= size;
  }

  // Writing.

  // Contiguous room at the end, of at least `size` bytes. It is valid until the buffer next changes.
  [[gnu::always_inline]] std::span<char> Reserve(size_t size) {
    if (room_ < size || room_ == 0) Grow(size);
    return {end_[-1].data_ + end_[-1].size_, room_};
  }
  // How much Reserve can give without a new block.
  size_t room() const { return room_; }
  // Adds the first `size` bytes of the reserved room to the contents.
  void Commit(size_t size) {
    end_[-1].size_ += size;
    size_ += size;
    room_ -= size;
  }
  // Copies.
  [[gnu::always_inline]] void Append(std::string_view bytes) {
    if (bytes.size() > room_ || bytes.empty()) {
      AppendSlowly(bytes);
      return;
    }
    std::memcpy(end_[-1].data_ + end_[-1].size_, bytes.data(), bytes.size());
    Commit(bytes.size());
  }
  // Empties `other` into this buffer: by copying if it is so small that a link would cost more, else like Link.
  void Append(Buffer&& other) {
    if (other.size_ > kMaxCopiedSize) {
      Link(std::move(other));
      return;
    }
    for (const Slice& slice : other.slices()) Append(slice.view());
    other.Clear();
  }
  // Adds the bytes of `other` without copying them.
  void Link(const Buffer& other);
  void Link(Buffer&& other);

  // Moves the contents to memory of their own if they keep a much larger amount alive.
  void Compact();

  // The largest `size` for Reserve that the pools serve. A writer of long output asks for this much at a time.
  static constexpr size_t kMaxBlockSize = (size_t{256} << 10) - 16;
  // Measured: up to here a copy is cheaper than one more piece for the kernel to gather.
  static constexpr size_t kMaxCopiedSize = 2048;

  friend bool operator==(const Buffer& buffer, std::string_view bytes);

 private:
  struct Block {
    std::atomic<size_t> references;
    size_t size;  // With this header.
  };

  static void Unreference(Block* block);
  void Adopt(Buffer& other);
  void Release();
  void SkipSlices(size_t size);
  void Grow(size_t size);
  void AppendSlowly(std::string_view bytes);
  void TakeSlices(size_t size, Buffer& out);
  void ReleaseChain();
  // Both take over one reference to the block. The first needs space for the slice.
  void Place(Block* block, char* data, size_t size) {
    end_->block_ = block;
    end_->data_ = data;
    end_->size_ = size;
    ++end_;
    size_ += size;
  }
  void Push(Block* block, char* data, size_t size);
  void Share(const Slice& slice, size_t offset, size_t size);
  void MakeSpaceForSlice();
  void ForgetSlices();
  bool chained() const { return begin_ != &single_; }

  // A buffer without slices has begin_ == end_ == &single_.
  Slice* begin_ = &single_;
  Slice* end_ = &single_;
  size_t size_ = 0;
  size_t room_ = 0;  // After the last slice. Only the buffer that allocated a block may write to it.
  struct Chain {
    Slice* storage;
    size_t capacity;
  };
  union {
    Slice single_;
    Chain chain_;
  };
};

}  // namespace trpc
