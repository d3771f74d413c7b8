#include "trpc/runtime/actor/internal/cell.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "trpc/runtime/actor/internal/actor_timers.h"
#include "trpc/runtime/actor/internal/directory.h"
#include "trpc/runtime/actor/internal/pending_queue.h"
#include "trpc/runtime/internal/waiter.h"

namespace trpc::internal {
namespace {

using Verdict = Mailbox::Verdict;

// A sender that is not an actor, parked until its message has been taken or the receiver has stopped.
struct ParkedSender final : RoomWaiter {
  explicit ParkedSender(Message& message) : RoomWaiter(letters) { std::ignore = letters.Push(message); }
  void OnRoom() noexcept override { waiter.Wake(); }
  Mailbox letters{1};
  Waiter waiter;
};

Status Refuse(Message& message, Status why) {
  why = std::move(why).WithNotRun();
  message.Discard(why);
  return why;
}

Status Full() { return {StatusCode::kResourceExhausted, "the actor's mailbox is full"}; }

}  // namespace

void intrusive_ptr_add_ref(Cell* cell) { cell->references_.fetch_add(1, std::memory_order_relaxed); }

void intrusive_ptr_release(Cell* cell) {
  if (cell->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete cell;
}

Cell::Cell(std::shared_ptr<Directory> directory, std::unique_ptr<Actor> actor, const ActorOptions& options)
    : mailbox_(options.mailbox_size),
      scheduler_(directory->scheduler()),
      actor_(std::move(actor)),
      name_(options.name.empty() ? nullptr : std::make_unique<const std::string>(options.name)),
      directory_(std::move(directory)),
      pending_limit_(static_cast<uint32_t>(options.pending_limit)) {
  actor_->cell_ = this;
}

Cell::~Cell() = default;

Status Cell::Stopped() { return Status(StatusCode::kUnavailable, "the actor has stopped").WithNotRun(); }

Status Cell::Send(Message& message, TimePoint deadline) {
  const Shift* shift = Shift::Current();
  Cell* sender = shift != nullptr ? shift->sender() : nullptr;
  if (sender == nullptr) return SendAsTask(message, deadline, shift);
  if (sender->pending_ == nullptr) [[likely]] {
    const Mailbox::Receipt receipt = mailbox_.TryPush(message);
    Honour(this, receipt, shift);
    if (receipt.verdict == Verdict::kAccepted) return {};
  }
  return sender->SendPending(*this, message, deadline, shift);
}

[[gnu::noinline]] Status Cell::SendAsTask(Message& message, TimePoint deadline, const Shift* shift) {
  ParkedSender parked(message);
  const Mailbox::Receipt receipt = mailbox_.Push(parked.letters, deadline == kNoWait ? nullptr : &parked);
  Honour(this, receipt, shift);
  if (receipt.verdict == Verdict::kFull) {
    if (deadline == kNoWait) return Refuse(message, Full());
    if (Status status = ParkSender(parked.waiter, deadline); !status.ok()) {
      if (mailbox_.CancelWait(parked)) return Refuse(message, std::move(status));
      parked.waiter.Park();
    }
  }
  return parked.letters.empty() ? Status() : Refuse(message, Stopped());
}

[[gnu::noinline]] Status Cell::SendPending(Cell& receiver, Message& message, TimePoint deadline, const Shift* shift) {
  PendingQueue* queue = pending_ ? pending_->Find(receiver) : nullptr;
  const size_t ahead = queue != nullptr ? queue->size() : 0;
  if (ahead >= pending_limit_) [[unlikely]] {
    // An actor that waited for room in its own mailbox would wait for ever.
    if (deadline == kNoWait || &receiver == this) return Refuse(message, Full());
    if (Status status = queue->WaitForFewerThan(pending_limit_, deadline); !status.ok()) {
      return Refuse(message, std::move(status));
    }
    return SendPending(receiver, message, deadline, shift);
  }
  if (ahead == 0) {
    const Mailbox::Receipt receipt = receiver.mailbox_.TryPush(message);
    Honour(&receiver, receipt, shift);
    if (receipt.verdict == Verdict::kAccepted) return {};
    if (receipt.verdict == Verdict::kClosed) return Refuse(message, Stopped());
    if (pending_ == nullptr) pending_ = std::make_unique<PendingQueues>();
    if (queue == nullptr) queue = &pending_->Open(scheduler_, receiver, pending_limit_);
  }
  queue->Append(message, shift);
  return {};
}

Status Cell::ParkSender(Waiter& waiter, TimePoint deadline) const {
  while (true) {
    const uint32_t progress = mailbox_.progress();
    const TimePoint limit = std::min(deadline, After(directory_->options().stall_timeout));
    if (waiter.ParkUntil(limit)) return {};
    if (limit == deadline) return {StatusCode::kDeadlineExceeded, "the actor's mailbox had no room in time"};
    if (mailbox_.progress() == progress) {
      return {StatusCode::kDeadlineExceeded,
              "the actor's mailbox is full and it took no message within stall_timeout; is it waiting for the sender?"};
    }
  }
}

void Cell::Interrupt() {
  if (mailbox_.Interrupt()) scheduler_.Wake(*this);
}

const std::shared_ptr<TimerQueue>& Cell::timers() const {
  Executor* here = Executor::Current();
  return here != nullptr ? here->timers() : directory_->timers();
}

ActorTimers& Cell::actor_timers() {
  if (timers_ == nullptr) timers_ = std::make_unique<ActorTimers>(*this);
  return *timers_;
}

void Cell::FlushPending() {
  if (pending_ != nullptr) pending_->Flush(*this);
}

void Cell::StopFor(Message& request) {
  stop_request_ = &request;
  Interrupt();
}

bool Cell::Serve(Shift& shift) noexcept {
  shift.set_sender(this);
  for (int handled = 0; handled < kTurnSize && !mailbox_.interrupted(); ++handled) {
    Letter* letter = mailbox_.Pop();
    if (letter == nullptr) break;
    try {
      static_cast<Message*>(letter)->Deliver(*actor_);
    } catch (...) {
      Report(std::current_exception());
    }
    if (!shift.Spend() || mailbox_.empty()) break;
  }
  if (mailbox_.interrupted()) [[unlikely]] {
    Finish(shift);
    return false;
  }
  shift.set_sender(nullptr);
  return mailbox_.Rest() != Mailbox::State::kAtRest;
}

[[gnu::noinline]] void Cell::Finish(Shift& shift) {
  directory_->ReleaseName(*this);
  try {
    actor_->End();
  } catch (...) {
    Report(std::current_exception());
  }
  actor_.reset();
  timers_.reset();
  shift.set_sender(nullptr);
  pending_.reset();
  const Status stopped = Stopped();
  mailbox_.Close([&stopped](Letter& letter) { static_cast<Message&>(letter).Discard(stopped); });
  if (stop_request_ != nullptr) stop_request_->Discard(stopped);
  shift.Spend();
  const boost::intrusive_ptr<Cell> last = directory_->Remove(*this);
}

void Cell::Report(const std::exception_ptr& exception) const {
  directory_->options().logger.Error("actor {}: {}", name_ ? name() : "without a name",
                                     StatusOfException(exception).message());
}

}  // namespace trpc::internal
