#include "trpc/runtime/actor/internal/mailbox.h"

#include <bit>
#include <new>
#include <utility>

#include "trpc/runtime/check.h"
#include "trpc/runtime/internal/pool.h"

namespace trpc::internal {

Mailbox::Mailbox(size_t capacity) : capacity_(static_cast<uint32_t>(capacity)) {
  TRPC_CHECK(capacity >= 1 && capacity <= kMaxCapacity, "a queue holds from 1 to 16,777,216 entries");
}

Mailbox::Receipt Mailbox::Admit(Mailbox& letters, RoomWaiter* waiter) {
  if (closed_ || !line_.empty()) return {.verdict = Refuse(waiter)};
  return {.verdict = Fill(letters) ? Verdict::kAccepted : Refuse(waiter), .woke = Wake()};
}

bool Mailbox::CancelWait(RoomWaiter& waiter) {
  const std::lock_guard lock(lock_);
  if (!waiter.is_linked()) return false;
  line_.erase(line_.iterator_to(waiter));
  has_line_.store(!line_.empty(), std::memory_order_relaxed);
  return true;
}

bool Mailbox::Interrupt() {
  const std::lock_guard lock(lock_);
  interrupted_.store(true, std::memory_order_relaxed);
  return Wake();
}

void Mailbox::Close(absl::FunctionRef<void(Letter&)> discard) {
  {
    const std::lock_guard lock(lock_);
    closed_ = true;
    has_line_.store(false, std::memory_order_relaxed);
    line_.clear_and_dispose([](RoomWaiter* waiter) { waiter->OnRoom(); });
  }
  while (Letter* letter = Pop()) discard(*letter);
  ReleaseRings();
}

Mailbox::Ring* Mailbox::Grow(uint32_t letters) {
  constexpr uint32_t kGrowth = 8;
  Ring* smaller = ring_.load(std::memory_order_relaxed);
  const uint32_t size = std::bit_ceil(std::min(std::bit_floor(letters) * kGrowth, capacity_));
  auto* ring = new (PoolAllocate(sizeof(Ring) + size * sizeof(void*))) Ring{.smaller = smaller, .size = size};
  const uint32_t tail = tail_.load(std::memory_order_relaxed);
  for (uint32_t number = head_.load(std::memory_order_acquire); number != tail; ++number) {
    Slot(ring, number) = Slot(smaller, number);
  }
  ring_.store(ring, std::memory_order_release);
  return ring;
}

void Mailbox::ReleaseRings() {
  Ring* ring = ring_.load(std::memory_order_relaxed);
  ring_.store(nullptr, std::memory_order_relaxed);
  while (ring != nullptr) {
    const Ring header = *ring;
    PoolFree(std::exchange(ring, header.smaller), sizeof(Ring) + header.size * sizeof(void*));
  }
}

Mailbox::Verdict Mailbox::Refuse(RoomWaiter* waiter) {
  if (closed_) return Verdict::kClosed;
  if (waiter != nullptr) {
    TRPC_CHECK(!waiter->is_linked(), "a RoomWaiter waits for one queue at a time");
    line_.push_back(*waiter);
    has_line_.store(true, std::memory_order_relaxed);
  }
  return Verdict::kFull;
}

bool Mailbox::Fill(Mailbox& from) {
  const uint32_t first = from.head_.load(std::memory_order_relaxed);
  const uint32_t offered = from.tail_.load(std::memory_order_acquire) - first;
  Ring* source = from.ring_.load(std::memory_order_acquire);
  const uint32_t tail = tail_.load(std::memory_order_relaxed);
  const uint32_t size = tail - head_.load(std::memory_order_acquire);
  const uint32_t count = std::min(offered, capacity_ - size);
  Ring* ring = RingFor(size + count);
  for (uint32_t i = 0; i < count; ++i) Slot(ring, tail + i) = from.Slot(source, first + i);
  from.head_.store(first + count, std::memory_order_release);
  tail_.store(tail + count, std::memory_order_release);
  return count == offered;
}

void Mailbox::ServeLine() {
  while (!line_.empty() && size() < capacity_) {
    RoomWaiter& waiter = line_.front();
    line_.pop_front();
    if (waiter.offered_ != nullptr) Fill(*waiter.offered_);
    waiter.OnRoom();
  }
  has_line_.store(!line_.empty(), std::memory_order_relaxed);
}

}  // namespace trpc::internal
