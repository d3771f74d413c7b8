#pragma once

#include <boost/intrusive/list_hook.hpp>

namespace trpc {
namespace internal {

class Mailbox;

// What a mailbox holds: an actor's message or a keyed job.
class Letter {};

}  // namespace internal

// A sender in line for room in a full queue. It waits for one queue at a time, and stays alive until it has been told
// or its wait has been cancelled.
class RoomWaiter : public boost::intrusive::list_base_hook<> {
 public:
  RoomWaiter(const RoomWaiter&) = delete;
  RoomWaiter& operator=(const RoomWaiter&) = delete;

  // Called once per wait, when the queue has drained to half, on any thread and with the queue locked: it may post a
  // task or wake a waiter, but not wait, run user code or use the queue. The queue does not touch the waiter again.
  virtual void OnRoom() noexcept = 0;

 protected:
  RoomWaiter() = default;
  // As many of `offered` as fit are moved into the queue just before OnRoom(), so that no other sender takes the room.
  explicit RoomWaiter(internal::Mailbox& offered) : offered_(&offered) {}
  ~RoomWaiter() = default;

 private:
  friend class internal::Mailbox;
  internal::Mailbox* offered_ = nullptr;
};

}  // namespace trpc
