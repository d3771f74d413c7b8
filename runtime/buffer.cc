#include "trpc/runtime/buffer.h"

#include <algorithm>
#include <new>

#include "trpc/runtime/check.h"
#include "trpc/runtime/internal/pool.h"

namespace trpc {

using internal::PoolAllocate;
using internal::PoolFree;

void Buffer::CopyTo(std::span<char> out, size_t offset) const {
  TRPC_CHECK(offset <= size_ && out.size() <= size_ - offset, "read past the end of a buffer");
  for (const Slice* slice = begin_; !out.empty(); ++slice) {
    const size_t skipped = std::min(offset, slice->size_);
    const size_t size = std::min(out.size(), slice->size_ - skipped);
    std::memcpy(out.data(), slice->data_ + skipped, size);
    offset -= skipped;
    out = out.subspan(size);
  }
}

std::string Buffer::ToString() const {
  std::string text;
  text.reserve(size_);
  for (const Slice& slice : slices()) text += slice.view();
  return text;
}

Buffer Buffer::Sub(size_t offset, size_t size) const {
  TRPC_CHECK(offset <= size_ && size <= size_ - offset, "read past the end of a buffer");
  Buffer part;
  for (const Slice* slice = begin_; part.size_ < size; ++slice) {
    const size_t skipped = std::min(offset, slice->size_);
    part.Share(*slice, skipped, std::min(size - part.size_, slice->size_ - skipped));
    offset -= skipped;
  }
  return part;
}

void Buffer::TakeInto(size_t size, Buffer& out) {
  if (size == 0 || size >= front().size() || out.begin_ != out.end_) {
    TakeSlices(size, out);
    return;
  }
  // The usual case: one of several frames that were read together.
  Slice& first = *begin_;
  first.block_->references.fetch_add(1, std::memory_order_relaxed);
  out.Place(first.block_, first.data_, size);
  Skip(size);
}

[[gnu::noinline]] void Buffer::TakeSlices(size_t size, Buffer& out) {
  TRPC_CHECK(size <= size_, "read past the end of a buffer");
  size_ -= size;
  while (size > 0) {
    Slice& first = *begin_;
    if (size < first.size_) {
      out.Share(first, 0, size);
      first.data_ += size;
      first.size_ -= size;
      return;
    }
    size -= first.size_;
    out.Push(first.block_, first.data_, first.size_);
    if (begin_ + 1 == end_) {
      ForgetSlices();
      return;
    }
    ++begin_;
  }
}

void Buffer::Link(const Buffer& other) {
  // By index and by bytes, since `other` may be this buffer, whose slices then move and whose empty last one is reused.
  for (size_t i = 0, left = other.size_; left > 0; ++i) {
    const Slice slice = other.begin_[i];
    Share(slice, 0, slice.size_);
    left -= slice.size_;
  }
}

void Buffer::Link(Buffer&& other) {
  if (begin_ == end_) {
    Adopt(other);
    return;
  }
  if (other.empty()) {
    other.Clear();
    return;
  }
  for (const Slice& slice : other.slices()) Push(slice.block_, slice.data_, slice.size_);
  room_ = other.room_;
  other.ForgetSlices();
}

void Buffer::Compact() {
  constexpr size_t kWorstRatio = 8;
  constexpr size_t kSmallBlock = 1024;
  size_t held = 0;
  for (const Slice& slice : slices()) held += slice.block_->size;
  if (empty() || (held > kSmallBlock && held / kWorstRatio > size_)) {
    Buffer copy;
    if (!empty()) copy.Reserve(std::min(size_, kMaxBlockSize));
    for (const Slice& slice : slices()) copy.Append(slice.view());
    *this = std::move(copy);
  }
}

bool operator==(const Buffer& buffer, std::string_view bytes) {
  if (buffer.size() != bytes.size()) return false;
  for (const Buffer::Slice& slice : buffer.slices()) {
    if (!bytes.starts_with(slice.view())) return false;
    bytes.remove_prefix(slice.size());
  }
  return true;
}

[[gnu::always_inline]] inline void Buffer::Unreference(Block* block) {
  // A sole owner needs no locked instruction: nobody else can add a reference.
  if (block->references.load(std::memory_order_acquire) == 1 ||
      block->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    PoolFree(block, block->size);
  }
}

void Buffer::Adopt(Buffer& other) {
  if (other.begin_ == other.end_) return;
  if (other.chained()) {
    chain_ = other.chain_;
    begin_ = other.begin_;
    end_ = other.end_;
  } else {
    single_ = other.single_;
    end_ = begin_ + 1;
  }
  size_ = std::exchange(other.size_, 0);
  room_ = std::exchange(other.room_, 0);
  other.begin_ = other.end_ = &other.single_;
}

void Buffer::Release() {
  if (chained()) {
    ReleaseChain();
    return;
  }
  end_ = begin_;
  size_ = room_ = 0;
  Unreference(single_.block_);
}

[[gnu::noinline]] void Buffer::ReleaseChain() {
  for (const Slice& slice : slices()) Unreference(slice.block_);
  ForgetSlices();
}

void Buffer::ForgetSlices() {
  if (chained()) PoolFree(chain_.storage, chain_.capacity * sizeof(Slice));
  begin_ = end_ = &single_;
  size_ = room_ = 0;
}

void Buffer::SkipSlices(size_t size) {
  TRPC_CHECK(size <= size_, "read past the end of a buffer");
  if (size == size_) {
    Clear();
    return;
  }
  size_ -= size;
  for (; size >= begin_->size_; ++begin_) {
    size -= begin_->size_;
    Unreference(begin_->block_);
  }
  begin_->data_ += size;
  begin_->size_ -= size;
}

void Buffer::Grow(size_t size) {
  static_assert(kMaxBlockSize + sizeof(Block) == internal::kMaxPooledSize);
  // Blocks grow with the run of bytes being written, so that it takes few slices. Linked bytes do not count.
  const size_t previous = room_ > 0 || (begin_ != end_ && end_[-1].block_->references.load() == 1) ? end_[-1].size_ : 0;
  const size_t total = internal::PooledSize(std::max(size, std::min(2 * previous, kMaxBlockSize)) + sizeof(Block));
  auto* block = new (PoolAllocate(total)) Block{1, total};
  char* const data = reinterpret_cast<char*>(block + 1);
  begin_ == end_ ? Place(block, data, 0) : Push(block, data, 0);
  room_ = total - sizeof(Block);
}

void Buffer::AppendSlowly(std::string_view bytes) {
  while (!bytes.empty()) {
    if (room_ == 0) Grow(std::min(bytes.size(), kMaxBlockSize));
    const size_t size = std::min(room_, bytes.size());
    std::memcpy(end_[-1].data_ + end_[-1].size_, bytes.data(), size);
    Commit(size);
    bytes.remove_prefix(size);
  }
}

void Buffer::Push(Block* block, char* data, size_t size) {
  if (begin_ != end_) MakeSpaceForSlice();
  Place(block, data, size);
  room_ = 0;
}

void Buffer::Share(const Slice& slice, size_t offset, size_t size) {
  if (size == 0) return;
  slice.block_->references.fetch_add(1, std::memory_order_relaxed);
  Push(slice.block_, slice.data_ + offset, size);
}

void Buffer::MakeSpaceForSlice() {
  if (end_[-1].size_ == 0) {  // Room that was reserved and never used.
    Unreference((--end_)->block_);
    return;
  }
  if (chained() && end_ != chain_.storage + chain_.capacity) return;
  const size_t count = slices().size();
  const size_t capacity = internal::PooledSize((2 * count + 2) * sizeof(Slice)) / sizeof(Slice);
  auto* storage = static_cast<Slice*>(PoolAllocate(capacity * sizeof(Slice)));
  std::copy(begin_, end_, storage);
  if (chained()) PoolFree(chain_.storage, chain_.capacity * sizeof(Slice));
  chain_ = {storage, capacity};
  begin_ = storage;
  end_ = storage + count;
}

}  // namespace trpc
