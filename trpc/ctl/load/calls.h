#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "trpc/runtime/clock.h"

namespace trpc::ctl {

struct Call {
  // kNever once it has ended.
  TimePoint due = kNever;
  uint32_t id = 0;
  // In LoadPlan::kinds.
  uint32_t kind = 0;

  // Of a stream: the bytes that it may send, the messages that it has yet to, the bytes read since it last said so, and
  // the messages read.
  int64_t window = 0;
  uint32_t unsent = 0;
  uint32_t unreturned = 0;
  uint64_t received = 0;
};

// The unanswered calls of one connection. An id's low bits are its slot and the rest count the slot's uses, so a reply
// that comes after its call has timed out matches nothing.
class Calls {
 public:
  explicit Calls(uint32_t limit) : limit_(limit), stride_(std::bit_ceil(limit)) {}

  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == limit_; }

  // The reference lasts until the next Add.
  Call& Add(TimePoint due, uint32_t kind) {
    if (free_.empty()) {
      free_.push_back(size_);
      slots_.push_back({.id = size_});
    }
    Call& call = slots_[free_.back()];
    free_.pop_back();
    ++size_;
    call = {.due = due, .id = call.id + stride_, .kind = kind};
    return call;
  }

  Call* Find(uint32_t id) {
    const uint32_t index = id & (stride_ - 1);
    return index < slots_.size() && slots_[index].id == id && slots_[index].due != kNever ? &slots_[index] : nullptr;
  }

  void Remove(Call& call) {
    free_.push_back(call.id & (stride_ - 1));
    --size_;
    call.due = kNever;
  }

  // `visit` may remove the call.
  template <typename Visit>
  void ForEachDueBefore(TimePoint time, Visit visit) {
    for (Call& call : slots_) {
      if (call.due < time) visit(call);
    }
  }

 private:
  uint32_t limit_;
  uint32_t stride_;
  uint32_t size_ = 0;
  std::vector<Call> slots_;
  std::vector<uint32_t> free_;
};

}  // namespace trpc::ctl
