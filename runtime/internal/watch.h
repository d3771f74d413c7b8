#pragma once

// How a slow task strands nothing. Queuing work on a busy worker wakes nobody, which is what makes it cheap. Instead,
// while any worker has a backlog and another sleeps, a timer ticks in the group's poller, and the sleeper that it wakes
// takes over what has been waiting since the tick before.
//
// The Watch does that inside a group. The Patrol does it, less often, for other groups that have no sleeper left.

#include <atomic>
#include <chrono>

#include "trpc/runtime/internal/timer_queue.h"

namespace trpc::internal {

class Group;
class Worker;

// A timer that ticks for as long as Tick() wants it to and somebody is free to act on it.
class Ticker : Alarm {
 public:
  static constexpr std::chrono::microseconds kPeriod{40};

  bool ticking() const { return ticking_.load(); }
  // Whether this call is the one that started it.
  bool Start();
  void Stop();

 protected:
  Ticker(Group& group, Duration period) : group_(group), period_(period) {}
  ~Ticker() = default;

  // Whether there is work for a free worker.
  virtual bool Tick() = 0;
  // Asked after `ticking_` is cleared, so that a reason which arises meanwhile is seen here or starts it again.
  virtual bool Needed() = 0;

  Group& group_;

 private:
  TimePoint Fire(TimePoint now) final;

  const Duration period_;
  alignas(64) std::atomic<bool> ticking_ = false;
};

class Watch final : public Ticker {
 public:
  explicit Watch(Group& group) : Ticker(group, kPeriod) {}

 private:
  bool Tick() override;
  bool Needed() override;

  int spare_ticks_ = 0;
};

class Patrol final : public Ticker {
 public:
  Patrol(Group& group, uint32_t ratio) : Ticker(group, ratio * kPeriod), ratio_(ratio) {}

  bool Needed() override;
  // How many times of running dry this one counts as: a tick stands for enough of them to look at the nearest groups.
  uint32_t CountDry() { return due_.load(std::memory_order_relaxed) && due_.exchange(false) ? ratio_ : 1; }

 private:
  bool Tick() override;

  const uint32_t ratio_;
  std::atomic<bool> due_ = false;
};

}  // namespace trpc::internal
