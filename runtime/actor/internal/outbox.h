#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <cstddef>
#include <memory>

#include "trpc/runtime/actor/internal/cell.h"

namespace trpc::internal {

// One sender's pending queue for one receiver whose mailbox was busy. It is scheduled apart from the sender's handlers,
// so its messages go out even while one of those waits, for the answer to one of them perhaps.
//
// - The sender pushes on the stack `newest_`. Whoever serves the outbox moves that to `backlog_`, and on from there.
// - Until it retires, an outbox is scheduled, being served or in the receiver's line, and holds a reference to itself.
// - It retires once all is delivered, by closing the stack. Only then may the sender use the mailbox directly again.
class Outbox final : public Runnable, private RoomWaiter, public Pooled, public boost::intrusive_ref_counter<Outbox> {
 public:
  Outbox(Scheduler& scheduler, Cell& receiver, Message& first);

  // For the sender.

  // Counts a few that the receiver has only just taken.
  size_t size() const { return appended_ - delivered_.load(); }
  bool retired() const { return newest_.load(std::memory_order_acquire) == Closed(); }
  // False if it has retired.
  bool Append(Message& message);
  Status WaitForFewerThan(size_t limit, TimePoint deadline);
  // The sender has stopped: drops what the receiver has no room for.
  void Abandon();

 private:
  // No message has this address.
  void* Closed() const { return receiver_.get(); }

  bool Serve(Shift& shift) noexcept override;
  void OnRoom() noexcept override { scheduler_->Wake(*this); }
  void Gather();
  void Drop(const Status& why);
  void PublishProgress();
  bool Retire();

  const std::shared_ptr<Scheduler> scheduler_;
  const boost::intrusive_ptr<Cell> receiver_;
  size_t appended_ = 1;
  std::atomic<void*> newest_;
  std::atomic<size_t> delivered_ = 0;
  std::atomic<Waiter*> parked_sender_ = nullptr;
  std::atomic<bool> abandoned_ = false;
  size_t gathered_ = 0;
  LetterList backlog_;
};

// One sender's outboxes by receiver, some of which may have retired. Destroying this abandons them.
class Outboxes {
 public:
  Outboxes() = default;
  Outboxes(const Outboxes&) = delete;
  Outboxes& operator=(const Outboxes&) = delete;
  ~Outboxes();

  Outbox* Find(const Cell& receiver) const {
    const auto found = outboxes_.find(&receiver);
    return found == outboxes_.end() ? nullptr : found->second.get();
  }
  void Open(Scheduler& scheduler, Cell& receiver, Message& first);
  void Forget(const Cell& receiver) { outboxes_.erase(&receiver); }
  // Waits until all are empty, but for the one to `self` and any whose receiver is stuck.
  void Flush(const Cell& self);

 private:
  void ForgetRetired();

  absl::flat_hash_map<const Cell*, boost::intrusive_ptr<Outbox>> outboxes_;
  size_t next_sweep_ = 0;
};

}  // namespace trpc::internal
