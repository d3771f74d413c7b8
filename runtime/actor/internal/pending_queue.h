#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <cstddef>
#include <memory>

#include "trpc/runtime/actor/internal/cell.h"

namespace trpc::internal {

// One sender's messages for one receiver whose mailbox was busy. It is scheduled apart from the sender's handlers, so
// its messages go out even while one of those waits, for the answer to one of them perhaps.
//
// - It is a mailbox too, whose consumer moves its letters on. While that is awake the queue is scheduled, being served
//   or in the receiver's line, and holds a reference to itself.
// - Letters leave it under the receiver's lock. So once it is empty, the sender may use the receiver's mailbox
// directly.
class PendingQueue final : public Runnable,
                           private RoomWaiter,
                           public Pooled,
                           public boost::intrusive_ref_counter<PendingQueue> {
 public:
  PendingQueue(Scheduler& scheduler, Cell& receiver, size_t capacity);

  // For the sender.

  size_t size() const { return letters_.size(); }
  // It must not be full.
  void Append(Message& message, const Shift* shift) {
    if (!letters_.Push(message).woke) return;
    intrusive_ptr_add_ref(this);
    scheduler_->Wake(*this, shift);
  }
  Status WaitForFewerThan(size_t limit, TimePoint deadline);
  // The sender has stopped: drops what the receiver has no room for.
  void Abandon();

 private:
  bool Serve(Shift& shift) noexcept override;
  void OnRoom() noexcept override { scheduler_->Wake(*this); }
  void Drop(const Status& why);
  void WakeSender();
  // Whether there is more to do. If not, the queue may be gone.
  bool HasMoreOrRest();

  const std::shared_ptr<Scheduler> scheduler_;
  const boost::intrusive_ptr<Cell> receiver_;
  Mailbox letters_;
  std::atomic<Waiter*> parked_sender_ = nullptr;
  std::atomic<bool> abandoned_ = false;
};

// One sender's pending queues by receiver, some of which may be empty. Destroying this abandons them.
class PendingQueues {
 public:
  PendingQueues() = default;
  PendingQueues(const PendingQueues&) = delete;
  PendingQueues& operator=(const PendingQueues&) = delete;
  ~PendingQueues();

  PendingQueue* Find(const Cell& receiver) {
    if (&receiver != last_receiver_) LookUp(receiver);
    return last_;
  }
  PendingQueue& Open(Scheduler& scheduler, Cell& receiver, size_t capacity);
  // Waits until all are empty, but for the one to `self` and any whose receiver is stuck.
  void Flush(const Cell& self);

 private:
  void LookUp(const Cell& receiver);
  void ForgetEmpty();

  absl::flat_hash_map<const Cell*, boost::intrusive_ptr<PendingQueue>> queues_;
  size_t next_sweep_ = 0;
  // What `queues_` has for the receiver last asked about.
  const Cell* last_receiver_ = nullptr;
  PendingQueue* last_ = nullptr;
};

}  // namespace trpc::internal
