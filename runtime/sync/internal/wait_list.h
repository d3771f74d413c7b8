#pragma once

// A synchronization object's state and the queue of those who wait for it to change.
//
// The state, the spin lock that guards the queue and a bit that says whether anyone waits share one word. So the store
// that publishes a new state also unlocks, and is the last touch of the object: whoever sees that state may destroy
// it. Waiters are woken after that store, and a woken waiter does not come back to the object.

#include <atomic>
#include <cstdint>
#include <optional>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/waiter.h"

namespace trpc::internal {

// The deadline of an attempt that must not wait.
inline constexpr TimePoint kWithoutWaiting = TimePoint::min();

class WaitList {
 public:
  class Entry;
  class Locked;

  static constexpr uint64_t kMaxState = UINT64_MAX >> 2;

  constexpr explicit WaitList(uint64_t state = 0) : word_(state << kStateShift) {}
  WaitList(const WaitList&) = delete;
  WaitList& operator=(const WaitList&) = delete;
  ~WaitList() = default;

  // As of the last unlock or update.
  uint64_t state() const { return word_.load(std::memory_order_acquire) >> kStateShift; }
  bool has_waiters() const { return (word_.load(std::memory_order_acquire) & kHasWaiters) != 0; }

  // Replaces the state with what `update(state, has_waiters)` returns, without locking. Fails if that is nullopt, and
  // also if the list is locked or changes meanwhile.
  template <typename Update>
  bool TryUpdate(Update update) {
    uint64_t word = word_.load(std::memory_order_relaxed);
    const std::optional<uint64_t> next = update(word >> kStateShift, (word & kHasWaiters) != 0);
    return (word & kLocked) == 0 && next &&
           word_.compare_exchange_strong(word, (*next << kStateShift) | (word & kHasWaiters), std::memory_order_acq_rel,
                                         std::memory_order_relaxed);
  }

 private:
  static constexpr uint64_t kLocked = 1;
  static constexpr uint64_t kHasWaiters = 2;
  static constexpr int kStateShift = 2;

  // Both return the state.
  uint64_t Lock() {
    uint64_t word = word_.load(std::memory_order_relaxed) & ~kLocked;
    return word_.compare_exchange_weak(word, word | kLocked, std::memory_order_acquire, std::memory_order_relaxed)
               ? word >> kStateShift
               : SpinToLock();
  }
  uint64_t SpinToLock();

  std::atomic<uint64_t> word_;
  Entry* head_ = nullptr;
  Entry* tail_ = nullptr;
  // An entry is queued while its epoch equals this, which lets WakeAll() dequeue any number at once.
  uint64_t epoch_ = 1;
};

// One wait, on the waiter's stack. An object that needs to know what each waiter wants derives from it.
class WaitList::Entry {
 private:
  friend class Locked;

  Waiter waiter_;
  Entry* previous_ = nullptr;
  Entry* next_ = nullptr;
  uint64_t epoch_ = 0;
};

// Sole access to the state and the queue. Its end publishes the state, then wakes those chosen meanwhile.
class WaitList::Locked {
 public:
  explicit Locked(WaitList& list) : list_(list), state_(list.Lock()) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    if (locked_) Unlock();
  }

  uint64_t& state() { return state_; }
  bool empty() const { return list_.head_ == nullptr; }
  // Null if empty. Every entry of the list must be a `Derived`.
  template <typename Derived>
  Derived* front() const {
    return static_cast<Derived*>(list_.head_);
  }

  // The queue must not be empty.
  void WakeFront();
  void WakeAll();

  void PushBack(Entry& entry) { Link(entry, list_.tail_, nullptr); }
  void PushFront(Entry& entry) { Link(entry, nullptr, list_.head_); }

  // Waits with an entry that has been pushed, unlocking first if need be. Returns true, unlocked, if it was woken. At
  // the deadline it returns false, locked and with the entry gone from the queue.
  bool Await(Entry& entry, TimePoint deadline);
  // PushBack and Await, unless the deadline has passed.
  bool Wait(Entry& entry, TimePoint deadline);
  bool Wait(TimePoint deadline);

  void Unlock() {
    locked_ = false;
    list_.word_.store((state_ << kStateShift) | (empty() ? 0 : kHasWaiters), std::memory_order_release);
    if (chosen_ != nullptr) WakeChosen();
  }

 private:
  void Link(Entry& entry, Entry* previous, Entry* next);
  void Unlink(Entry& entry);
  void Choose(Entry& first, Entry& last);
  void WakeChosen();

  WaitList& list_;
  uint64_t state_;
  bool locked_ = true;
  Entry* chosen_ = nullptr;
  Entry* last_chosen_ = nullptr;
};

}  // namespace trpc::internal
