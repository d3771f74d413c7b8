#include "trpc/runtime/actor/internal/pending_queue.h"

#include <tuple>
#include <utility>

#include "trpc/runtime/internal/waiter.h"

namespace trpc::internal {
namespace {

Status SenderStopped() {
  return Status(StatusCode::kCancelled, "the sender stopped while the actor's mailbox was full").WithNotRun();
}

}  // namespace

PendingQueue::PendingQueue(Scheduler& scheduler, Cell& receiver, size_t capacity)
    : RoomWaiter(letters_), scheduler_(scheduler.shared_from_this()), receiver_(&receiver), letters_(capacity) {}

Status PendingQueue::WaitForFewerThan(size_t limit, TimePoint deadline) {
  Status status;
  while (status.ok() && size() >= limit) {
    Waiter waiter;
    // An exchange, as in WakeSender(): whichever comes second sees what the other did before its own.
    parked_sender_.exchange(&waiter);
    if (size() >= limit) {
      status = receiver_->ParkSender(waiter, deadline);
      if (status.ok()) continue;
    }
    if (parked_sender_.exchange(nullptr) == nullptr) waiter.Park();
  }
  return status;
}

void PendingQueue::Abandon() {
  abandoned_.store(true, std::memory_order_release);
  if (!receiver_->mailbox().CancelWait(*this)) return;
  Drop(SenderStopped());
  HasMoreOrRest();
}

bool PendingQueue::Serve(Shift& shift) noexcept {
  const boost::intrusive_ptr<PendingQueue> keep_alive(this);
  shift.Spend();
  if (letters_.empty()) return HasMoreOrRest();

  const bool abandoned = abandoned_.load(std::memory_order_acquire);
  Mailbox& mailbox = receiver_->mailbox();
  const Mailbox::Receipt receipt = mailbox.TryPush(letters_, abandoned ? nullptr : static_cast<RoomWaiter*>(this));
  Cell::Honour(receiver_.get(), receipt, &shift);
  switch (receipt.verdict) {
    case Mailbox::Verdict::kAccepted:
      break;
    case Mailbox::Verdict::kBeingWritten:
      return true;
    case Mailbox::Verdict::kFull:
      if (!abandoned) {
        WakeSender();
        // In line, and so no longer ours, unless the sender has stopped meanwhile and did not find it there.
        return abandoned_.load(std::memory_order_acquire) && mailbox.CancelWait(*this);
      }
      Drop(SenderStopped());
      break;
    case Mailbox::Verdict::kClosed:
      Drop(Cell::Stopped());
      break;
  }
  return HasMoreOrRest();
}

void PendingQueue::Drop(const Status& why) {
  while (Letter* letter = letters_.Pop()) static_cast<Message*>(letter)->Discard(why);
}

void PendingQueue::WakeSender() {
  if (Waiter* sender = parked_sender_.exchange(nullptr)) sender->Wake();
}

bool PendingQueue::HasMoreOrRest() {
  WakeSender();
  if (letters_.Rest() != Mailbox::State::kAtRest) return true;
  intrusive_ptr_release(this);
  return false;
}

PendingQueues::~PendingQueues() {
  for (const auto& [receiver, queue] : queues_) queue->Abandon();
}

PendingQueue& PendingQueues::Open(Scheduler& scheduler, Cell& receiver, size_t capacity) {
  if (queues_.size() > next_sweep_) ForgetEmpty();
  last_receiver_ = &receiver;
  last_ = new PendingQueue(scheduler, receiver, capacity);
  queues_.emplace(&receiver, last_);
  return *last_;
}

void PendingQueues::Flush(const Cell& self) {
  for (const auto& [receiver, queue] : queues_) {
    if (receiver != &self) std::ignore = queue->WaitForFewerThan(1, kNever);
  }
  ForgetEmpty();
}

void PendingQueues::LookUp(const Cell& receiver) {
  const auto found = queues_.find(&receiver);
  last_receiver_ = &receiver;
  last_ = found == queues_.end() ? nullptr : found->second.get();
}

void PendingQueues::ForgetEmpty() {
  absl::erase_if(queues_, [](const auto& entry) { return entry.second->size() == 0; });
  next_sweep_ = 2 * queues_.size();
  queues_.rehash(0);
  last_receiver_ = nullptr;
}

}  // namespace trpc::internal
