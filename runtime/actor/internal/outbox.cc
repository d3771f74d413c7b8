#include "trpc/runtime/actor/internal/outbox.h"

#include <tuple>
#include <utility>

#include "trpc/runtime/internal/waiter.h"

namespace trpc::internal {
namespace {

Status SenderStopped() {
  return Status(StatusCode::kCancelled, "the sender stopped while the actor's mailbox was full").WithNotRun();
}

}  // namespace

Outbox::Outbox(Scheduler& scheduler, Cell& receiver, Message& first)
    : RoomWaiter(backlog_), scheduler_(scheduler.shared_from_this()), receiver_(&receiver), newest_(&first) {
  intrusive_ptr_add_ref(this);
}

bool Outbox::Append(Message& message) {
  void* newest = newest_.load(std::memory_order_acquire);
  while (newest != Closed()) {
    message.sent_before_ = static_cast<Message*>(newest);
    if (newest_.compare_exchange_weak(newest, &message, std::memory_order_acq_rel, std::memory_order_acquire)) {
      ++appended_;
      return true;
    }
  }
  message.sent_before_ = nullptr;
  return false;
}

Status Outbox::WaitForFewerThan(size_t limit, TimePoint deadline) {
  Status status;
  while (status.ok() && size() >= limit) {
    Waiter waiter;
    // Sequentially consistent, as in PublishProgress(): one of the two sees what the other wrote.
    parked_sender_.store(&waiter);
    if (size() >= limit) {
      status = receiver_->ParkSender(waiter, deadline);
      if (status.ok()) continue;
    }
    if (parked_sender_.exchange(nullptr) == nullptr) waiter.Park();
  }
  return status;
}

void Outbox::Abandon() {
  abandoned_.store(true, std::memory_order_release);
  if (!receiver_->mailbox().CancelWait(*this)) return;
  Gather();
  Drop(SenderStopped());
  Retire();
}

bool Outbox::Serve(Shift& shift) noexcept {
  const boost::intrusive_ptr<Outbox> keep_alive(this);
  shift.Spend();
  const bool abandoned = abandoned_.load(std::memory_order_acquire);
  Gather();
  PublishProgress();
  if (backlog_.empty()) return !Retire();

  Mailbox& mailbox = receiver_->mailbox();
  const Mailbox::Receipt receipt = mailbox.TryPush(backlog_, abandoned ? nullptr : static_cast<RoomWaiter*>(this));
  Cell::Honour(receiver_.get(), receipt, &shift);
  switch (receipt.verdict) {
    case Mailbox::Verdict::kAccepted:
      break;
    case Mailbox::Verdict::kBeingWritten:
      return true;
    case Mailbox::Verdict::kFull:
      // In line, and so no longer ours, unless the sender has stopped meanwhile and did not find it there.
      if (!abandoned) return abandoned_.load(std::memory_order_acquire) && mailbox.CancelWait(*this);
      Drop(SenderStopped());
      break;
    case Mailbox::Verdict::kClosed:
      Drop(Cell::Stopped());
      break;
  }
  PublishProgress();
  return !Retire();
}

void Outbox::Gather() {
  const auto end_of_older = backlog_.empty() ? backlog_.before_begin() : backlog_.last();
  auto* message = static_cast<Message*>(newest_.exchange(nullptr, std::memory_order_acquire));
  for (; message != nullptr; message = message->sent_before_) {
    backlog_.insert_after(end_of_older, *message);
    ++gathered_;
  }
}

void Outbox::Drop(const Status& why) {
  backlog_.clear_and_dispose([&why](Letter* letter) { static_cast<Message*>(letter)->Discard(why); });
}

void Outbox::PublishProgress() {
  const size_t delivered = gathered_ - backlog_.size();
  if (delivered == delivered_.load(std::memory_order_relaxed)) return;
  delivered_.store(delivered);
  if (parked_sender_.load() == nullptr) return;
  if (Waiter* sender = parked_sender_.exchange(nullptr)) sender->Wake();
}

bool Outbox::Retire() {
  void* empty = nullptr;
  if (!newest_.compare_exchange_strong(empty, Closed(), std::memory_order_acq_rel)) return false;
  intrusive_ptr_release(this);
  return true;
}

Outboxes::~Outboxes() {
  for (const auto& [receiver, outbox] : outboxes_) outbox->Abandon();
}

void Outboxes::Open(Scheduler& scheduler, Cell& receiver, Message& first) {
  if (outboxes_.size() > next_sweep_) ForgetRetired();
  auto* outbox = new Outbox(scheduler, receiver, first);
  outboxes_.emplace(&receiver, outbox);
  scheduler.Wake(*outbox);
}

void Outboxes::Flush(const Cell& self) {
  for (const auto& [receiver, outbox] : outboxes_) {
    if (receiver != &self) std::ignore = outbox->WaitForFewerThan(1, kNever);
  }
  ForgetRetired();
}

void Outboxes::ForgetRetired() {
  absl::erase_if(outboxes_, [](const auto& entry) { return entry.second->retired(); });
  next_sweep_ = 2 * outboxes_.size();
  outboxes_.rehash(0);
}

}  // namespace trpc::internal
