#pragma once

// The runnable tasks of one worker, first in, first out. Only the owner pushes; the owner and thieves both pop, by
// advancing `head_`. A slot may be reused once `head_` has passed it, so a thief copies tasks before it claims them.
//
// When the ring is full, tasks wait in a locked list, and go on doing so until that is empty, which keeps the order.
//
// A task is overdue once it has stayed through a whole period between two calls of Age(). Leaving other tasks alone
// keeps a batch on one core, and its replies in one write.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>

#include "trpc/runtime/internal/spin_lock.h"
#include "trpc/runtime/task.h"

namespace trpc::internal {

template <size_t kCapacity>
class LocalQueue {
  static_assert(std::has_single_bit(kCapacity));

 public:
  // Without thieves the owner needs no locked instructions.
  explicit LocalQueue(bool has_thieves) : has_thieves_(has_thieves) {}

  // For the owner.

  void Push(Task& task) {
    const uint64_t tail = tail_.load(std::memory_order_relaxed);
    if (Room(tail) == 0) [[unlikely]] {
      TaskList one(task);
      return Spill(one);
    }
    Slot(tail).store(&task, std::memory_order_relaxed);
    Publish(tail + 1);
  }

  void Push(TaskList& tasks) {
    const uint64_t tail = tail_.load(std::memory_order_relaxed);
    Fill(tasks, tail, Room(tail));
    if (!tasks.empty()) Spill(tasks);
  }

  [[gnu::always_inline]] Task* Pop() {
    uint64_t head = head_.load(std::memory_order_relaxed);
    do {
      while (head != tail_.load(std::memory_order_relaxed)) {
        Task* task = Slot(head).load(std::memory_order_relaxed);
        // A parked task lies on its own stack, whose page is often not even in the TLB. A stale slot is harmless.
        __builtin_prefetch(Slot(head + 2).load(std::memory_order_relaxed));
        if (!has_thieves_) {
          head_.store(head + 1, std::memory_order_relaxed);
          return task;
        }
        if (head_.compare_exchange_weak(head, head + 1, std::memory_order_acq_rel)) return task;
      }
    } while (spilled_.load(std::memory_order_relaxed) != 0 && Unspill());
    return nullptr;
  }

  // For any thread.

  size_t size() const {
    const uint64_t head = head_.load();
    return tail_.load() - head + spilled_.load();
  }
  bool empty() const { return size() == 0; }
  bool overdue() const { return head_.load() < overdue_.load(std::memory_order_relaxed) || spilled_.load() != 0; }

  // Starts a period.
  void Age() { overdue_.store(mark_.exchange(tail_.load(), std::memory_order_relaxed), std::memory_order_relaxed); }

  // The older half, up to a limit.
  TaskList Steal() {
    std::array<Task*, std::min<size_t>(kCapacity, kMostStolen)> copies;
    uint64_t head = head_.load(std::memory_order_acquire);
    for (uint64_t tail = 0; head != (tail = tail_.load(std::memory_order_acquire));) {
      const size_t count = std::min<size_t>((tail - head + 1) / 2, copies.size());
      for (size_t i = 0; i < count; ++i) copies[i] = Slot(head + i).load(std::memory_order_relaxed);
      if (!head_.compare_exchange_weak(head, head + count, std::memory_order_acq_rel)) continue;
      TaskList stolen;
      for (size_t i = 0; i < count; ++i) stolen.Push(*copies[i]);
      return stolen;
    }
    if (spilled_.load() == 0) return {};
    const std::lock_guard lock(lock_);
    TaskList stolen = spill_.PopUpTo(std::min((spill_.size() + 1) / 2, kMostStolen));
    spilled_.store(spill_.size());
    return stolen;
  }

 private:
  static constexpr size_t kMostStolen = 128;

  std::atomic<Task*>& Slot(uint64_t index) { return ring_[index % kCapacity]; }

  size_t Room(uint64_t tail) const {
    if (spilled_.load(std::memory_order_relaxed) != 0) return 0;
    return kCapacity - (tail - head_.load(std::memory_order_acquire));
  }

  void Fill(TaskList& tasks, uint64_t tail, size_t room) {
    for (; room > 0 && !tasks.empty(); --room) Slot(tail++).store(tasks.Pop(), std::memory_order_relaxed);
    Publish(tail);
  }

  // Sequentially consistent with thieves: either the owner then sees a sleeper, or the sleeper sees the task.
  void Publish(uint64_t tail) {
    if (has_thieves_) {
      tail_.store(tail);
    } else {
      tail_.store(tail, std::memory_order_relaxed);
    }
  }

  [[gnu::noinline]] void Spill(TaskList& tasks) {
    const std::lock_guard lock(lock_);
    spill_.Append(tasks);
    spilled_.store(spill_.size());
  }

  // The ring is empty.
  [[gnu::noinline]] bool Unspill() {
    const std::lock_guard lock(lock_);
    if (spill_.empty()) return false;
    const uint64_t tail = tail_.load(std::memory_order_relaxed);
    Fill(spill_, tail, kCapacity - (tail - head_.load(std::memory_order_acquire)));
    spilled_.store(spill_.size());
    return true;
  }

  alignas(64) std::atomic<uint64_t> head_ = 0;
  std::atomic<uint64_t> tail_ = 0;
  std::atomic<size_t> spilled_ = 0;
  std::atomic<uint64_t> mark_ = 0;     // `tail_` when this period began.
  std::atomic<uint64_t> overdue_ = 0;  // `tail_` when the one before began.
  const bool has_thieves_;
  SpinLock lock_;
  TaskList spill_;
  std::array<std::atomic<Task*>, kCapacity> ring_{};
};

}  // namespace trpc::internal
