#pragma once

// How other threads hand things to the holder of a connection's claim: a lock-free stack that any thread pushes on and
// the holder empties whole. Only the push that finds it empty notifies the holder, so a batch costs one notice.

#include <atomic>
#include <cstdint>
#include <utility>

namespace trpc::internal {

// T has a member `T* next_in_outbox`.
template <typename T>
class Outbox {
 public:
  enum class Pushed : uint8_t { kFirst, kBehindOthers, kRefused };

  // Unless the item is refused, it and the outbox may be gone by the time this returns.
  Pushed Push(T& item) {
    T* head = head_.load(std::memory_order_relaxed);
    do {
      if (head == Sealed()) return Pushed::kRefused;
      item.next_in_outbox = head;
    } while (!head_.compare_exchange_weak(head, &item, std::memory_order_acq_rel, std::memory_order_relaxed));
    return head == nullptr ? Pushed::kFirst : Pushed::kBehindOthers;
  }

  // Calls take(item) for each, oldest first. Not after Seal.
  template <typename Take>
  void TakeAll(Take take) {
    if (head_.load(std::memory_order_relaxed) != nullptr) Replace(nullptr, take);
  }
  // The same, and refuses all later pushes.
  template <typename Take>
  void Seal(Take take) {
    Replace(Sealed(), take);
  }
  bool SealIfEmpty() {
    T* empty = nullptr;
    return head_.compare_exchange_strong(empty, Sealed());
  }

 private:
  T* Sealed() { return reinterpret_cast<T*>(this); }

  template <typename Take>
  void Replace(T* head, Take& take) {
    T* oldest = nullptr;
    for (T* item = head_.exchange(head, std::memory_order_acq_rel); item != nullptr;) {
      T* older = std::exchange(item->next_in_outbox, oldest);
      oldest = std::exchange(item, older);
    }
    while (oldest != nullptr) take(*std::exchange(oldest, oldest->next_in_outbox));
  }

  std::atomic<T*> head_ = nullptr;
};

}  // namespace trpc::internal
