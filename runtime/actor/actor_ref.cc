#include "trpc/runtime/actor/actor_ref.h"

#include <tuple>

#include "trpc/runtime/actor/internal/cell.h"
#include "trpc/runtime/actor/internal/directory.h"

namespace trpc {
namespace {

// Waits in the receiver's cell until the actor is gone, and is then discarded like those queued behind it.
class StopRequest final : public internal::Message {
 public:
  explicit StopRequest(internal::Cell* receiver) : receiver_(receiver) {}

  Future<Status> GetFuture() { return promise_.GetFuture(); }

 private:
  void Deliver(Actor& /*actor*/) override { receiver_->StopFor(*this); }
  void Discard(const Status& why) noexcept override {
    promise_.SetValue(why.code() == StatusCode::kUnavailable ? Status() : why);
    delete this;
  }

  internal::Cell* const receiver_;
  Promise<Status> promise_;
};

[[gnu::cold]] Status RefuseForLackOfActor(internal::Message& message) {
  Status why = Status(StatusCode::kFailedPrecondition, "the ActorRef refers to no actor").WithNotRun();
  message.Discard(why);
  return why;
}

}  // namespace

Future<Status> AnyActorRef::Stop() const {
  auto* request = new StopRequest(cell_.get());
  Future<Status> stopped = request->GetFuture();
  std::ignore = Post(*request, kNever);
  return stopped;
}

void AnyActorRef::StopNow() const {
  if (cell_ != nullptr) cell_->Interrupt();
}

size_t AnyActorRef::mailbox_length() const { return cell_ != nullptr ? cell_->mailbox().size() : 0; }

Status AnyActorRef::Post(internal::Message& message, TimePoint deadline) const {
  return cell_ != nullptr ? cell_->Send(message, deadline) : RefuseForLackOfActor(message);
}

void AnyActorRef::PostCall(internal::TimedMessage& message, Duration timeout) const {
  const TimePoint deadline = After(timeout);
  if (cell_ != nullptr) message.StartClock(deadline, *cell_);
  std::ignore = Post(message, deadline);
}

Duration AnyActorRef::call_timeout() const {
  return cell_ != nullptr ? cell_->directory().options().call_timeout : Duration::max();
}

}  // namespace trpc
