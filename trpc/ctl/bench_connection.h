#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "trpc/codec/codec.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

// The unanswered calls of one connection. An id's low bits are its slot and the rest count the slot's uses, so a reply
// that comes after its call has timed out matches nothing.
class BenchCalls {
 public:
  explicit BenchCalls(uint32_t limit) : limit_(limit), stride_(std::bit_ceil(limit)) {}

  uint32_t size() const { return static_cast<uint32_t>(slots_.size() - free_.size()); }
  bool full() const { return size() == limit_; }

  // Returns the call's id.
  uint32_t Add(TimePoint due) {
    if (free_.empty()) {
      slots_.push_back({due, size()});
      return slots_.back().id;
    }
    Slot& slot = slots_[free_.back()];
    free_.pop_back();
    slot = {due, slot.id + stride_};
    return slot.id;
  }

  // When the call was due, if it is here.
  std::optional<TimePoint> Remove(uint32_t id) {
    const uint32_t index = id & (stride_ - 1);
    if (index >= slots_.size() || slots_[index].id != id || slots_[index].due == kNever) return std::nullopt;
    free_.push_back(index);
    return std::exchange(slots_[index].due, kNever);
  }

  // Returns how many there were.
  uint32_t RemoveDueBefore(TimePoint time) {
    const uint32_t before = size();
    for (const Slot& slot : slots_) {
      if (slot.due < time) Remove(slot.id);
    }
    return before - size();
  }

 private:
  struct Slot {
    TimePoint due;  // kNever when the slot is free.
    uint32_t id;
  };

  uint32_t limit_;
  uint32_t stride_;
  std::vector<Slot> slots_;
  std::vector<uint32_t> free_;
};

// One connection of the load generator: a socket that never blocks, and what goes with it.
struct BenchConnection {
  // Blocks for up to `timeout` on each address until one accepts.
  static Result<Descriptor> Connect(std::span<const Address> addresses, Duration timeout);

  // Adds to `input` what has arrived, if anything. The end of input is an error.
  Status Receive();
  // Sends as much of `output` as the socket takes.
  Status Send();

  // Closed once the connection is lost.
  Descriptor socket;
  std::unique_ptr<Codec> codec;
  BenchCalls calls;
  Buffer input{};
  Buffer output{};
  // Whether the socket left some output unsent.
  bool blocked = false;
};

}  // namespace trpc::internal
