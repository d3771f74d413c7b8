#pragma once

#include <boost/intrusive/list_hook.hpp>
#include <boost/intrusive/slist.hpp>

namespace trpc {
namespace internal {

class Mailbox;

// What a mailbox holds: an actor's message or a keyed job. It is in at most one mailbox or list at a time.
class Letter : public boost::intrusive::slist_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {};
using LetterList = boost::intrusive::slist<Letter, boost::intrusive::cache_last<true>>;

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
  // As many of `letters` as fit are moved into the queue just before OnRoom(), so that no other sender takes the room.
  explicit RoomWaiter(internal::LetterList& letters) : letters_(&letters) {}
  ~RoomWaiter() = default;

 private:
  friend class internal::Mailbox;
  internal::LetterList* letters_ = nullptr;
};

}  // namespace trpc
