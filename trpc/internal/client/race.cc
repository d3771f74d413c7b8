#include "trpc/internal/client/race.h"

#include <memory>
#include <mutex>
#include <utility>

#include "trpc/internal/client/client_connection.h"
#include "trpc/internal/client/cluster.h"
#include "trpc/runtime/internal/group.h"

namespace trpc::internal {
namespace {

// An attempt names its race only from here, since one that is not sent goes back to the pool as it is.
void Send(Race& race, ClientCall::Pointer attempt, ClientConnection& connection, Executor* fallback) {
  ClientCall& call = *attempt.release();
  call.race = &race;
  if (connection.Hand(call, /*write_now=*/false)) return;
  call.Fail(Cluster::Stopped().WithNotRun());
  call.End(fallback);
}

}  // namespace

void Race::Start(ClientCall& call, Place& place, uint64_t key) {
  if (call.waiter == nullptr) call.KeepMethod();
  std::unique_ptr<Race> owner(new Race(call, place));
  ClientCall::Pointer first = owner->NewAttempt();
  ClientConnection* connection = place.Route(*first, key);
  if (connection == nullptr) {
    call.frame.status = std::move(first->frame.status);
    call.frame.metadata.Clear();
    call.frame.attachment.Clear();
    call.End(nullptr);
    return;
  }
  Race& race = *owner.release();
  place.Hold();
  race.first_course_ = first->course;
  race.on_cancel_.emplace(call.cancellation, StopAll{&race});
  place.group().timers()->Set(race, After(call.backup_delay, first->started));
  Send(race, std::move(first), *connection, nullptr);
}

ClientCall::Pointer Race::NewAttempt() {
  ClientCall::Pointer attempt = ClientCall::Take();
  attempt->frame = call_.frame;
  attempt->KeepMethod();
  attempt->deadline = call_.deadline;
  attempt->inherited_deadline = call_.inherited_deadline;
  attempt->cancellation = stop_.get_token();
  attempt->idempotent = true;
  return attempt;
}

TimePoint Race::Fire(TimePoint /*now*/) {
  place_.group().handlers().Post(*this);
  return kNever;
}

void Race::Run() noexcept {
  ClientCall::Pointer backup;
  ClientConnection* connection = nullptr;
  if (const std::lock_guard lock(lock_); !decided_ && !stop_.stop_requested() && !HasPassed(call_.deadline)) {
    backup = NewAttempt();
    backup->course = first_course_;
    connection = place_.RouteBackup(*backup);
    if (connection != nullptr) {
      ++running_;
      backup_ = backup.get();
    }
  }
  if (connection == nullptr) {
    Unreference();
    return;
  }
  // It takes over the alarm's reference.
  backup->UpdateTimeout(backup->started);
  Send(*this, std::move(backup), *connection, &place_.group().handlers());
}

void Race::OnAttemptEnd(ClientCall& attempt, Executor* fallback) {
  const ClientCall::Pointer owner(&attempt);
  Frame& reply = attempt.frame;
  std::unique_lock lock(lock_);
  --running_;
  may_have_run_ |= !reply.status.not_run();
  const bool decides = !decided_ && (running_ == 0 || !IsTransient(reply.status));
  decided_ |= decides;
  if (decides && &attempt == backup_ && reply.status.ok()) backup_won_ = true;
  const bool may_have_run = may_have_run_ || running_ > 0;
  lock.unlock();
  if (decides) {
    on_cancel_.reset();
    stop_.request_stop();
    if (place_.group().timers()->Cancel(*this)) --references_;
    if (may_have_run) reply.status = MayHaveRun(std::move(reply.status));
    call_.TakeReply(reply);
    call_.End(fallback);
  }
  Unreference();
}

void Race::Unreference() {
  if (--references_ > 0) return;
  Place& place = place_;
  delete this;
  place.Release();
}

}  // namespace trpc::internal
