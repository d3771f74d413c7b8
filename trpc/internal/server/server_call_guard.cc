// What stands between a call and its handler: filters, and the shedding of calls that have queued for too long. A call
// that has no filters and starts at once never comes here.

#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/filter/chain.h"
#include "trpc/internal/overload/shedder.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/server/server_call.h"
#include "trpc/internal/server/server_connection.h"

namespace trpc::internal {

void ServerCall::DeletePass::operator()(FilterPass<IncomingCall>* pass) const { delete pass; }

Status ServerCall::Screen(TimePoint now) {
  // So that the filters see the deadline that the handler will.
  if (request_.kind == Frame::Kind::kOpen) TimeStream();
  // Only a few calls of a connection may be let in at a time, too few for a long backlog to be shed through them.
  TimePoint asked_at;
  if (Status status = Shed(now, asked_at); !status.ok() || route_->served->filters == nullptr) return status;
  const FilterChain<IncomingCall>& chain = *route_->served->filters;
  pass_.reset(new FilterPass<IncomingCall>(
      chain, {.entry = chain.entry, .shape = route_->method.shape, .context = *this, .metadata = request_.metadata}));
  Status status = pass_->EnterImmediate();
  return status.ok() ? Status() : LeaveFilters(std::move(status));
}

Status ServerCall::EnterFilters() {
  if (pass_->entered()) return {};
  Status status = pass_->Enter();
  return status.ok() && HasPassed(deadline_) ? Expired() : std::move(status);
}

Status ServerCall::LeaveFilters(Status outcome) { return std::exchange(pass_, nullptr)->Leave(std::move(outcome)); }

Status ServerCall::CheckWait(TimePoint coarse_now) {
  TimePoint asked_at;
  Status status = Shed(coarse_now, asked_at);
  // How long a stream lasts says nothing of how soon it has to start.
  started_late_ = status.ok() && stream_ == nullptr ? asked_at : TimePoint();
  return status;
}

// Sets `asked_at` only if the call had waited long enough for the shedder to be asked.
Status ServerCall::Shed(TimePoint coarse_now, TimePoint& asked_at) {
  if (start_by_ == kNever) return {};
  Shedder* const shedder = route_->shedder.get();
  const Duration patience = start_by_ - arrival_;
  if (HasPassed(start_by_, coarse_now)) {
    if (shedder != nullptr) shedder->NoteLoss(patience, Clock::now());
    if (HasPassed(deadline_)) return Expired();
    return Status(StatusCode::kDeadlineExceeded, "the call waited longer than queue_timeout")
        .WithWireCode(wire_code::kServerTimeout);
  }
  if (shedder == nullptr || coarse_now - arrival_ < Shedder::Exempt(patience)) return {};
  asked_at = Clock::now();
  if (shedder->Refuses(arrival_, patience, asked_at)) {
    return Status(StatusCode::kResourceExhausted, "the server is overloaded")
        .WithWireCode(wire_code::kServerOverload)
        .WithNotRun();
  }
  return {};
}

Status ServerCall::Account(Status outcome) {
  if (const TimePoint started = std::exchange(started_late_, {}); started != TimePoint()) {
    const TimePoint now = Clock::now();
    // The shedder takes the cost off the time that a call may queue, which is wrong for a call with time to spare
    // after queue_timeout, or one that a filter or the parser turned away.
    if (start_by_ == deadline_ && (outcome.ok() || now >= deadline_)) route_->shedder->NoteCost(now - started);
    if (now >= deadline_) route_->shedder->NoteLoss(start_by_ - arrival_, now);
  }
  return pass_ != nullptr ? LeaveFilters(std::move(outcome)) : std::move(outcome);
}

}  // namespace trpc::internal
