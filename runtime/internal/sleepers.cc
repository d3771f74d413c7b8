#include "trpc/runtime/internal/sleepers.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "trpc/runtime/internal/futex.h"

namespace trpc::internal {

Poller::News Sleepers::Sleep(Bed& bed, absl::FunctionRef<bool()> has_work, TimePoint deadline) {
  if (poller_ != nullptr) {
    ++count_;
    Poller::News news = has_work() ? Poller::News() : WaitInPoller(bed, deadline);
    --count_;
    if (news.woken) waking_ = false;
    return news;
  }
  {
    const std::lock_guard lock(lock_);
    beds_.push_back(&bed);
    bed.occupied = 1;
    ++count_;
  }
  if (!has_work()) FutexWait(bed.occupied, 1, deadline);
  const std::lock_guard lock(lock_);
  Remove(bed);
  if (std::exchange(bed.summoned, false)) waking_ = false;
  return {};
}

// Under a light load a worker takes one event, and the kernel wakes another sleeper for the next, sooner than the watch
// could. It takes more for as long as events are there without waiting.
Poller::News Sleepers::WaitInPoller(Bed& bed, TimePoint deadline) {
  if (!shared_) return poller_->Wait(bed.events, deadline);
  constexpr std::chrono::microseconds kRealSleep(15);
  const TimePoint start = Clock::now();
  Poller::News news = poller_->Wait(std::span(bed.events).first(bed.appetite), deadline);
  bed.appetite = Clock::now() - start > kRealSleep ? 1 : std::min(2 * bed.appetite, bed.events.size());
  return news;
}

Poller::News Sleepers::Poll(Bed& bed) {
  if (poller_ == nullptr) return {};
  Poller::News news = poller_->Check(bed.events);
  if (news.woken) waking_ = false;
  return news;
}

void Sleepers::Summon() {
  if (poller_ != nullptr) {
    if (!waking_.exchange(true)) poller_->WakeOne();
    return;
  }
  Bed* bed = nullptr;
  {
    const std::lock_guard lock(lock_);
    if (beds_.empty() || waking_) return;
    waking_ = true;
    bed = beds_.back();
    bed->summoned = true;
    Remove(*bed);
  }
  FutexWake(&bed->occupied);
}

void Sleepers::Wake(Bed& bed) {
  if (bed.occupied == 0) return;
  {
    const std::lock_guard lock(lock_);
    if (!Remove(bed)) return;
  }
  FutexWake(&bed.occupied);
}

void Sleepers::WakeAll() {
  if (poller_ != nullptr) {
    poller_->WakeAll();
    return;
  }
  const std::lock_guard lock(lock_);
  while (!beds_.empty()) {
    Bed& bed = *beds_.back();
    Remove(bed);
    FutexWake(&bed.occupied);
  }
}

bool Sleepers::Remove(Bed& bed) {
  if (bed.occupied.load(std::memory_order_relaxed) == 0) return false;
  std::erase(beds_, &bed);
  bed.occupied = 0;
  --count_;
  return true;
}

}  // namespace trpc::internal
