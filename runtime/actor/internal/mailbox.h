#pragma once

// A bounded ring with many senders and one consumer that is scheduled at most once. Actors and keyed queues both stand
// on it.
//
// - A mailbox is at rest or awake. The one call that reports waking it must schedule the consumer, which then owns it
//   until Rest() succeeds, across waits and threads. A mailbox at rest is empty and nobody is in line for it.
// - Senders hold `lock_` and publish with `tail_`. The consumer takes letters without the lock and publishes with
//   `head_`. Both count up for ever, and a letter's slot is its number modulo the size of the ring.
// - The capacity is fixed, but memory for it is borrowed only during a backlog. A sender that outgrows the slots copies
//   them to a larger ring; the consumer may still be reading the smaller one, so all are kept until it rests.
// - While anyone is in line the mailbox counts as full, so senders get room in the order they asked for it.

#include <absl/functional/function_ref.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "trpc/runtime/actor/letter.h"
#include "trpc/runtime/internal/spin_lock.h"

namespace trpc::internal {

class Mailbox {
 public:
  static constexpr size_t kMaxCapacity = size_t{1} << 24;

  enum class Verdict : uint8_t { kAccepted, kFull, kBeingWritten, kClosed };
  struct [[nodiscard]] Receipt {
    Verdict verdict = Verdict::kAccepted;
    bool woke = false;
  };
  enum class State : uint8_t { kAtRest, kHasMail, kInterrupted };

  // From 1 to kMaxCapacity.
  explicit Mailbox(size_t capacity);
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox() { ReleaseRings(); }

  // For senders. TryPush() does not wait for the lock. Given another mailbox, as its consumer, each takes as many of
  // its letters as fit, and accepts if that was all. A `waiter` is put in line if the verdict is kFull.

  template <typename Letters>
  Receipt Push(Letters& letters, RoomWaiter* waiter = nullptr) {
    const std::lock_guard lock(lock_);
    return Admit(letters, waiter);
  }
  template <typename Letters>
  Receipt TryPush(Letters& letters, RoomWaiter* waiter = nullptr) {
    const std::unique_lock lock(lock_, std::try_to_lock);
    return lock ? Admit(letters, waiter) : Receipt{.verdict = Verdict::kBeingWritten};
  }
  // Whether the waiter was still in line. Either way its OnRoom() is not running once this returns.
  bool CancelWait(RoomWaiter& waiter);
  // Keeps the mailbox from ever resting again. Returns whether that woke it.
  bool Interrupt();

  size_t size() const {
    const uint32_t head = head_.load(std::memory_order_acquire);
    return std::min(tail_.load(std::memory_order_acquire) - head, capacity_);
  }
  // Changes whenever the consumer takes a letter.
  uint32_t progress() const { return head_.load(std::memory_order_relaxed); }
  bool interrupted() const { return interrupted_.load(std::memory_order_relaxed); }

  // For the consumer.

  bool empty() const { return head_.load(std::memory_order_relaxed) == tail_.load(std::memory_order_acquire); }
  // Null if empty.
  Letter* Pop() {
    const uint32_t head = head_.load(std::memory_order_relaxed);
    const uint32_t size = tail_.load(std::memory_order_acquire) - head;
    if (size == 0) return nullptr;
    Ring* ring = ring_.load(std::memory_order_acquire);
    Letter* letter = Slot(ring, head);
    // Letters that have waited in a backlog have often left the cache.
    if (size > kLookAhead) __builtin_prefetch(Slot(ring, head + kLookAhead));
    head_.store(head + 1, std::memory_order_release);
    // A sender that is just now getting in line is seen by the next Pop() or Rest(). That is soon enough unless this
    // one letter is all that stands between full and half full.
    if ((has_line_.load(std::memory_order_relaxed) || capacity_ <= 2) && size - 1 <= capacity_ / 2) [[unlikely]] {
      const std::lock_guard lock(lock_);
      ServeLine();
    }
    return letter;
  }
  // After kAtRest the caller is no longer the consumer. kInterrupted means that it is also empty.
  State Rest() {
    if (!empty()) return State::kHasMail;
    const std::lock_guard lock(lock_);
    if (!line_.empty()) ServeLine();
    if (!empty()) return State::kHasMail;
    if (interrupted()) return State::kInterrupted;
    if (ring_.load(std::memory_order_relaxed) != nullptr) ReleaseRings();
    awake_ = false;
    return State::kAtRest;
  }
  // Refuses all further letters, sends away those in line, and gives up what was queued. It never rests again.
  void Close(absl::FunctionRef<void(Letter&)> discard);

 private:
  // Its slots follow it in memory.
  struct Ring {
    Ring* smaller = nullptr;
    uint32_t size = 0;  // A power of two.
  };
  static constexpr uint32_t kInlineSlots = 2;
  static constexpr uint32_t kLookAhead = 6;

  Letter*& Slot(Ring* ring, uint32_t number) {
    if (ring == nullptr) return inline_slots_[number % kInlineSlots];
    return reinterpret_cast<Letter**>(ring + 1)[number & (ring->size - 1)];
  }

  // The rest need the lock.

  Receipt Admit(Letter& letter, RoomWaiter* waiter) {
    const uint32_t tail = tail_.load(std::memory_order_relaxed);
    const uint32_t size = tail - head_.load(std::memory_order_acquire);
    if (size == capacity_ || closed_ || !line_.empty()) [[unlikely]] {
      return {.verdict = Refuse(waiter)};
    }
    Slot(RingFor(size + 1), tail) = &letter;
    tail_.store(tail + 1, std::memory_order_release);
    return {.woke = Wake()};
  }
  Receipt Admit(Mailbox& letters, RoomWaiter* waiter);
  bool Wake() {
    const bool was_at_rest = !awake_;
    awake_ = true;
    return was_at_rest;
  }
  Ring* RingFor(uint32_t letters) {
    Ring* ring = ring_.load(std::memory_order_relaxed);
    return letters <= (ring == nullptr ? kInlineSlots : ring->size) ? ring : Grow(letters);
  }
  Ring* Grow(uint32_t letters);
  void ReleaseRings();
  Verdict Refuse(RoomWaiter* waiter);
  // Returns whether all fitted.
  bool Fill(Mailbox& from);
  void ServeLine();

  SpinLock lock_;
  bool awake_ : 1 = false;
  bool closed_ : 1 = false;
  std::atomic<bool> interrupted_ = false;
  std::atomic<bool> has_line_ = false;
  const uint32_t capacity_;
  std::atomic<uint32_t> head_ = 0;
  std::atomic<uint32_t> tail_ = 0;
  std::atomic<Ring*> ring_ = nullptr;
  std::array<Letter*, kInlineSlots> inline_slots_{};
  boost::intrusive::list<RoomWaiter, boost::intrusive::constant_time_size<false>> line_;
};

}  // namespace trpc::internal
