#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "trpc/codec/format.h"
#include "trpc/runtime/buffer.h"

namespace trpc::internal {

// Serialized messages in order, packed into one Buffer, so that a batch changes hands in one move. A run of empty
// messages is only counted: they cost no window, so nothing else would bound them.
class MessageQueue {
 public:
  bool empty() const { return leading_empties_ == 0 && records_.empty() && trailing_empties_ == 0; }
  size_t bytes() const { return records_.size(); }

  void Push(Buffer&& body, Compression compression) {
    if (body.empty()) {
      ++trailing_empties_;
      return;
    }
    if (trailing_empties_ != 0) RecordEmpties();
    Record(static_cast<uint32_t>(body.size()), static_cast<uint8_t>(compression));
    records_.Append(std::move(body));
  }

  // Moves the first message to `body`, which is empty.
  Compression Pop(Buffer& body) {
    if (leading_empties_ != 0 || records_.empty()) [[unlikely]] {
      --(leading_empties_ != 0 ? leading_empties_ : trailing_empties_);
      return Compression::kNone;
    }
    Head scratch;
    const char* const head = records_.Peek(scratch).data();
    uint32_t size = 0;
    std::memcpy(&size, head, sizeof size);
    const auto tag = static_cast<uint8_t>(head[sizeof size]);
    records_.Skip(scratch.size());
    if (tag == kEmpties) [[unlikely]] {
      leading_empties_ = size - 1;
      return Compression::kNone;
    }
    records_.TakeInto(size, body);
    return static_cast<Compression>(tag);
  }

  // Empties `other`, from which nothing has been popped, into this.
  void Append(MessageQueue& other) {
    if (!other.records_.empty()) {
      RecordEmpties();
      records_.empty() ? records_.Link(std::move(other.records_)) : records_.Append(std::move(other.records_));
    }
    trailing_empties_ += std::exchange(other.trailing_empties_, 0);
  }

 private:
  // A size and a compression, or a count and kEmpties.
  using Head = std::array<char, sizeof(uint32_t) + 1>;
  static constexpr uint8_t kEmpties = 0xff;

  void Record(uint32_t size, uint8_t tag) {
    Head head;
    std::memcpy(head.data(), &size, sizeof size);
    head.back() = static_cast<char>(tag);
    records_.Append({head.data(), head.size()});
  }

  void RecordEmpties() {
    while (trailing_empties_ != 0) {
      const auto count = static_cast<uint32_t>(std::min<uint64_t>(trailing_empties_, UINT32_MAX));
      Record(count, kEmpties);
      trailing_empties_ -= count;
    }
  }

  uint64_t leading_empties_ = 0;
  Buffer records_;
  uint64_t trailing_empties_ = 0;
};

}  // namespace trpc::internal
