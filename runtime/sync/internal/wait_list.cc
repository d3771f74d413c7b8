#include "trpc/runtime/sync/internal/wait_list.h"

#include <thread>
#include <utility>

#include "trpc/runtime/internal/spin_lock.h"

namespace trpc::internal {

uint64_t WaitList::SpinToLock() {
  // Past this many, the holder has probably been preempted.
  constexpr int kSpins = 64;
  for (int spins = 0;;) {
    uint64_t word = word_.load(std::memory_order_relaxed);
    if ((word & kLocked) == 0 &&
        word_.compare_exchange_weak(word, word | kLocked, std::memory_order_acquire, std::memory_order_relaxed)) {
      return word >> kStateShift;
    }
    if (spins < kSpins) {
      ++spins;
      CpuRelax();
    } else {
      std::this_thread::yield();
    }
  }
}

void WaitList::Locked::WakeFront() {
  Entry& entry = *list_.head_;
  Unlink(entry);
  Choose(entry, entry);
}

void WaitList::Locked::WakeAll() {
  if (empty()) return;
  ++list_.epoch_;
  Choose(*std::exchange(list_.head_, nullptr), *std::exchange(list_.tail_, nullptr));
}

bool WaitList::Locked::Await(Entry& entry, TimePoint deadline) {
  if (locked_) Unlock();
  if (deadline != kNever) {
    if (entry.waiter_.ParkUntil(deadline)) return true;
    state_ = list_.Lock();
    locked_ = true;
    if (entry.epoch_ == list_.epoch_) {
      Unlink(entry);
      return false;
    }
    Unlock();  // It was chosen in time, and its wake is on the way.
  }
  entry.waiter_.Park();
  return true;
}

bool WaitList::Locked::Wait(Entry& entry, TimePoint deadline) {
  if (deadline == kWithoutWaiting || HasPassed(deadline)) return false;
  PushBack(entry);
  return Await(entry, deadline);
}

bool WaitList::Locked::Wait(TimePoint deadline) {
  Entry entry;
  return Wait(entry, deadline);
}

void WaitList::Locked::Link(Entry& entry, Entry* previous, Entry* next) {
  entry.previous_ = previous;
  entry.next_ = next;
  entry.epoch_ = list_.epoch_;
  (previous != nullptr ? previous->next_ : list_.head_) = &entry;
  (next != nullptr ? next->previous_ : list_.tail_) = &entry;
}

void WaitList::Locked::Unlink(Entry& entry) {
  (entry.previous_ != nullptr ? entry.previous_->next_ : list_.head_) = entry.next_;
  (entry.next_ != nullptr ? entry.next_->previous_ : list_.tail_) = entry.previous_;
  entry.next_ = nullptr;
  entry.epoch_ = 0;
}

void WaitList::Locked::Choose(Entry& first, Entry& last) {
  (chosen_ != nullptr ? last_chosen_->next_ : chosen_) = &first;
  last_chosen_ = &last;
}

void WaitList::Locked::WakeChosen() {
  // An entry may be gone as soon as it is woken.
  while (chosen_ != nullptr) std::exchange(chosen_, chosen_->next_)->waiter_.Wake();
}

}  // namespace trpc::internal
