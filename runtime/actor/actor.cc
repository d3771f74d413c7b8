#include "trpc/runtime/actor/actor.h"

#include "trpc/runtime/actor/internal/actor_timers.h"
#include "trpc/runtime/actor/internal/cell.h"

namespace trpc {

void Actor::StopSelf() { cell().Interrupt(); }

bool Actor::CancelTimer(TimerId id) { return cell().actor_timers().Cancel(id); }

TimerId Actor::StartTimer(Duration delay, Duration period, absl::AnyInvocable<void()> callback) {
  return cell().actor_timers().Start(delay, period, std::move(callback));
}

internal::Cell& Actor::cell() {
  TRPC_CHECK(cell_ != nullptr, "the actor has not been spawned yet; do this in OnStart(), not in the constructor");
  return *cell_;
}

void Actor::Begin() {
  try {
    OnStart();
  } catch (...) {
    StopSelf();
    throw;
  }
  started_ = true;
}

void Actor::End() {
  if (started_) OnStop();
}

}  // namespace trpc
