// What a worker does when it has run dry: take over overdue work, help another group, or sleep.

#include <utility>

#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/watchdog.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {

bool Worker::Steal(Worker& victim, bool only_overdue) {
  bool stole = false;
  for (size_t lane = 0; lane < lanes_.size(); ++lane) {
    if (only_overdue && !victim.lanes_[lane].overdue()) continue;
    TaskList tasks = victim.lanes_[lane].Steal();
    if (tasks.empty()) continue;
    stole = true;
    CountStolen(tasks.size());
    round_left_ += tasks.size();
    lanes_[lane].Push(tasks);
  }
  return stole;
}

bool Worker::StealInGroup() {
  const auto workers = group_.workers();
  for (size_t step = 1; step < workers.size(); ++step) {
    Worker& victim = *workers[(index_ + step) % workers.size()];
    if (!Steal(victim, /*only_overdue=*/true)) continue;
    // Long tasks then spread over the group faster than by one worker a tick.
    if (victim.queue(Lane::kTasks).overdue()) group_.sleepers().WakeOne();
    group_.AskForPatrol();
    return true;
  }
  return false;
}

// The watch needs a worker that runs dry. Under full load none does, so busy workers look too, though far less often.
void Worker::RelieveStalled() {
  constexpr std::chrono::milliseconds kPeriod(5);
  const TimePoint now = CoarseNow();
  if (now < next_relief_) return;
  next_relief_ = now + kPeriod;
  const auto workers = group_.workers();
  progress_at_relief_.resize(workers.size());
  for (size_t index = 0; index < workers.size(); ++index) {
    Worker& other = *workers[index];
    const uint64_t progress = other.progress();
    if (index == index_ || std::exchange(progress_at_relief_[index], progress) != progress) continue;
    while (other.progress() == progress && Steal(other, /*only_overdue=*/false)) continue;
  }
}

bool Worker::HelpOtherGroups() {
  if (group_.victims().empty()) return false;
  if (helping_ != nullptr && Help(*helping_)) {
    Poll(group_);
    return true;
  }
  helping_ = nullptr;
  const uint64_t before = std::exchange(times_dry_, times_dry_ + group_.patrol().CountDry());
  for (const Group::Victim& victim : group_.victims()) {
    if (before / victim.ratio != times_dry_ / victim.ratio && Help(*victim.group)) {
      helping_ = victim.group;
      break;
    }
  }
  return helping_ != nullptr;
}

bool Worker::Help(Group& victim) {
  if (victim.sleepers().any()) return false;
  if (TakeShared(victim)) return true;
  for (const auto& worker : victim.workers()) {
    if (Steal(*worker, /*only_overdue=*/false)) return true;
  }
  Poll(victim);
  victim.WakeForQueued();  // The poll may have taken a wake-up meant for one of the victim's workers.
  return HasBacklog() || TakeShared(victim);
}

Duration Worker::time_asleep() const {
  const Duration asleep = asleep_.load(std::memory_order_relaxed);
  return asleep < Duration::zero() ? asleep + CoarseNow().time_since_epoch() : asleep;
}

void Worker::Sleep() {
  // Its share of the pools goes back regularly, so that the watchdog can free what a burst left behind.
  constexpr std::chrono::seconds kDrainPeriod(1);
  bool dormant = false;
  const TimePoint now = CoarseNow();
  if (now >= next_drain_) {
    DrainThreadPools();
    fibers_.ReturnSpares();
    dormant = std::exchange(progress_at_drain_, progress()) == progress();
    next_drain_ = now + kDrainPeriod;
  }
  sleeps_.store(sleeps() + 1, std::memory_order_relaxed);
  if (&group_.handlers() != &group_) {
    group_.handlers().PauseFeeder();
  } else {
    group_.ResumeFeeders();
  }
  state_ = dormant ? State::kDormant : State::kAsleep;
  const auto has_work = [this] {
    if (!group_.queue().empty() || !inbox_.empty() || group_.stopping()) return true;
    group_.WatchOthers();
    return false;
  };
  constexpr std::chrono::milliseconds kCoarseLag(20);
  // Most sleeps are shorter than a tick of this clock, but the ticks fall on sleep and work in proportion.
  const Duration slept = asleep_.load(std::memory_order_relaxed) - now.time_since_epoch();
  if (measures_load_) asleep_.store(slept, std::memory_order_relaxed);
  Poller::News news = group_.sleepers().Sleep(bed_, has_work, dormant ? kNever : next_drain_ + kCoarseLag);
  if (measures_load_) asleep_.store(slept + CoarseNow().time_since_epoch(), std::memory_order_relaxed);
  state_ = State::kAwake;
  if (dormant) watchdog_.Rouse();
  Receive(std::move(news), group_);
  owes_patrol_ = !HasBacklog();
  if (!owes_patrol_) group_.AskForPatrol();
}

}  // namespace trpc::internal
