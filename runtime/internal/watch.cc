#include "trpc/runtime/internal/watch.h"

#include <algorithm>

#include "trpc/runtime/internal/group.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {

bool Ticker::Start() {
  if (ticking() || ticking_.exchange(true)) return false;
  group_.timers()->Set(*this, Clock::now() + period_);
  return true;
}

void Ticker::Stop() { group_.timers()->Cancel(*this); }

TimePoint Ticker::Fire(TimePoint now) {
  const Worker& self = *Worker::Current();
  const bool self_is_free = &self.group() == &group_ && !self.HasBacklog();
  if (Tick() && !self_is_free) group_.sleepers().WakeOne();
  ticking_ = false;
  const bool again = Needed() && (self_is_free || group_.sleepers().any()) && !ticking_.exchange(true);
  return again ? now + period_ : kNever;
}

bool Watch::Tick() {
  bool overdue = false;
  for (const auto& worker : group_.workers()) overdue |= worker->AgeBacklog();
  return overdue;
}

bool Watch::Needed() {
  // Backlogs come and go within microseconds. Ticking on for a while spares busy workers from starting the timer.
  constexpr int kSpareTicks = 3;
  spare_ticks_ = group_.HasBacklog() ? kSpareTicks : std::max(spare_ticks_ - 1, 0);
  return spare_ticks_ > 0;
}

bool Patrol::Needed() {
  return std::ranges::any_of(group_.victims(), [](const auto& victim) { return !victim.group->sleepers().any(); });
}

bool Patrol::Tick() {
  const bool needed = Needed();
  if (needed) due_ = true;
  return needed;
}

}  // namespace trpc::internal
