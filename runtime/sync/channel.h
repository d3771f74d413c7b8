#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "trpc/runtime/sync/internal/wait_list.h"
#include "trpc/runtime/sync/timeout.h"

namespace trpc {

// A bounded queue for any number of senders and receivers. Values, and those who wait, are served in order of arrival.
// Values are moved under a spin lock, so moving one must be quick and must not wait.
template <typename T>
class Channel {
  static_assert(std::is_nothrow_move_constructible_v<T>, "moving a value must not throw; send a std::unique_ptr to it");

 public:
  // With a capacity of 0, each send waits for a receiver.
  explicit Channel(size_t capacity) : slots_(capacity) {}

  // These wait for room, and return false if the channel is closed or the time is up. A value that was not sent is
  // left as it was.
  [[nodiscard]] bool Send(T&& value) { return Put(value, kNever); }
  [[nodiscard]] bool TrySend(T&& value) { return Put(value, internal::kWithoutWaiting); }
  [[nodiscard]] bool SendFor(T&& value, AnyDuration timeout) { return Put(value, timeout.FromNow()); }
  [[nodiscard]] bool SendUntil(T&& value, AnyTimePoint deadline) { return Put(value, deadline.get()); }

  [[nodiscard]] bool Send(const T& value) { return Send(T(value)); }
  [[nodiscard]] bool TrySend(const T& value) { return TrySend(T(value)); }
  [[nodiscard]] bool SendFor(const T& value, AnyDuration timeout) { return SendFor(T(value), timeout); }
  [[nodiscard]] bool SendUntil(const T& value, AnyTimePoint deadline) { return SendUntil(T(value), deadline); }

  // These wait for a value, and return nothing if the channel is drained or the time is up.
  std::optional<T> Receive() { return Take(kNever); }
  std::optional<T> TryReceive() { return Take(internal::kWithoutWaiting); }
  std::optional<T> ReceiveFor(AnyDuration timeout) { return Take(timeout.FromNow()); }
  std::optional<T> ReceiveUntil(AnyTimePoint deadline) { return Take(deadline.get()); }

  // Fails the sends that are waiting and all later ones. What was already sent can still be received.
  void Close() {
    Locked waiters(waiters_);
    waiters.state() |= kClosed;
    waiters.WakeAll();
  }

  bool closed() const { return (waiters_.state() & kClosed) != 0; }
  // Closed and empty: no value will come.
  bool drained() const { return waiters_.state() == kClosed; }
  size_t size() const { return waiters_.state() / kOneValue; }
  size_t capacity() const { return slots_.size(); }

 private:
  using Locked = internal::WaitList::Locked;

  // The state is the number of values and whether it is closed.
  static constexpr uint64_t kClosed = 1;
  static constexpr uint64_t kOneValue = 2;

  // Senders wait only while it is full and receivers only while it is empty, and never both at once. Whoever wakes a
  // party first does its transfer for it.
  struct Party : internal::WaitList::Entry {
    T* offer = nullptr;  // A sender's. Null once taken.
    std::optional<T>* destination = nullptr;
  };

  bool Put(T& value, TimePoint deadline) {
    Locked waiters(waiters_);
    if ((waiters.state() & kClosed) != 0) return false;
    if (auto* receiver = waiters.front<Party>(); receiver != nullptr && receiver->destination != nullptr) {
      receiver->destination->emplace(std::move(value));
      waiters.WakeFront();
      return true;
    }
    if (waiters.state() / kOneValue < capacity()) {
      Append(waiters, value);
      return true;
    }
    Party sender;
    sender.offer = std::addressof(value);
    return waiters.Wait(sender, deadline) && sender.offer == nullptr;
  }

  std::optional<T> Take(TimePoint deadline) {
    std::optional<T> value;
    Locked waiters(waiters_);
    auto* const sender = waiters.front<Party>();
    if (waiters.state() >= kOneValue) RemoveFirst(waiters, value);
    if (sender != nullptr && sender->offer != nullptr) {
      T& offer = *std::exchange(sender->offer, nullptr);
      if (value) {
        Append(waiters, offer);
      } else {
        value.emplace(std::move(offer));
      }
      waiters.WakeFront();
    } else if (!value && (waiters.state() & kClosed) == 0) {
      Party receiver;
      receiver.destination = &value;
      waiters.Wait(receiver, deadline);
    }
    return value;
  }

  void Append(Locked& waiters, T& value) {
    slots_[Wrap(first_ + (waiters.state() / kOneValue))].emplace(std::move(value));
    waiters.state() += kOneValue;
  }

  void RemoveFirst(Locked& waiters, std::optional<T>& value) {
    value.emplace(*std::move(slots_[first_]));
    slots_[first_].reset();
    first_ = Wrap(first_ + 1);
    waiters.state() -= kOneValue;
  }

  size_t Wrap(size_t index) const { return index < capacity() ? index : index - capacity(); }

  // Its lock guards the slots.
  internal::WaitList waiters_;
  std::vector<std::optional<T>> slots_;
  size_t first_ = 0;
};

}  // namespace trpc
