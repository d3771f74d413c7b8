#include "trpc/runtime/actor/internal/message.h"

#include <string>

#include "trpc/runtime/actor/internal/cell.h"
#include "trpc/runtime/actor/internal/scheduler.h"

namespace trpc::internal {

PlainSenderScope::PlainSenderScope() : sender_(Shift::Current()->sender()) {
  sender_->FlushPending();
  Shift::Current()->set_sender(nullptr);
}

PlainSenderScope::~PlainSenderScope() { Shift::Current()->set_sender(sender_); }

Status StatusOfException(const std::exception_ptr& exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    return {StatusCode::kInternal, std::string("the handler threw: ") + error.what()};
  } catch (...) {
    return {StatusCode::kInternal, "the handler threw something that is not a std::exception"};
  }
}

void TimedMessage::Discard(const Status& why) noexcept {
  if (StopClock()) Fail(why);
  delete this;
}

void TimedMessage::StartClock(TimePoint deadline, const Cell& receiver) {
  if (deadline == kNever) return;
  timers_ = receiver.timers();
  timers_->Set(*this, deadline);
}

bool TimedMessage::StopClock() {
  if (timers_ != nullptr) timers_->Cancel(*this);
  return !expired_;
}

TimePoint TimedMessage::Fire(TimePoint /*now*/) {
  expired_ = true;
  Fail({StatusCode::kDeadlineExceeded, "the actor did not answer in time"});
  return kNever;
}

}  // namespace trpc::internal
