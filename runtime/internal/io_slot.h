#pragma once

// One owner at a time. Whoever has news for a socket sets a bit in its slot; the one who finds the slot unclaimed
// claims it and queues it as a task. That task alone touches the socket and its state, and neither waits nor runs user
// code.
//
// A slot is never freed while its poller exists, only reused. So an event or a notice that comes late is harmless: it
// finds the slot claimed for good, or wakes its next owner for nothing. Events are therefore hints, never facts.

#include <atomic>
#include <cstdint>

#include "trpc/runtime/internal/lane.h"
#include "trpc/runtime/task.h"

namespace trpc::internal {

class Group;

enum IoEvent : uint32_t {
  kReadable = 1,
  kWritable = 2,
  // The peer has closed its side or reset the connection.
  kHangup = 4,
  kAlarm = 8,
  // Another thread has left something for the owner.
  kNotice = 16,
};

class IoHandler {
 public:
  virtual void OnEvents(uint32_t events) = 0;

 protected:
  ~IoHandler() = default;
};

class alignas(64) IoSlot final : public Task {
 public:
  explicit IoSlot(Group& group) : group_(group) {}

  // A slot from the group's poller, claimed by the caller, who calls Queue once the handler is ready.
  static IoSlot& Open(Group& group, IoHandler& handler);
  // From OnEvents: there will be no more calls, and the handler may be destroyed.
  void Close() { handler_ = nullptr; }

  // Whether the caller now holds the claim, and so must queue or run the slot.
  bool Claim(uint32_t events) { return (state_.fetch_or(events | kClaimed) & kClaimed) == 0; }
  // On the calling worker if that serves this slot's group, else on the group's shared queue.
  void Queue(Lane lane);
  void Notify(uint32_t events, Lane lane) {
    if (Claim(events)) Queue(lane);
  }

  void Run() noexcept override;

  Group& group() const { return group_; }

 private:
  static constexpr uint32_t kClaimed = 1U << 31;

  std::atomic<uint32_t> state_ = kClaimed;
  IoHandler* handler_ = nullptr;
  Group& group_;
};

}  // namespace trpc::internal
