#pragma once

#include <boost/intrusive/set.hpp>
#include <mutex>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/descriptor.h"

namespace trpc::internal {

// Something that happens at a time. It lives in its owner, who cancels it before destroying it.
class Alarm : public boost::intrusive::set_base_hook<> {
 public:
  // Runs with the queue locked: it may wake a waiter or post a task, but not wait, run user code or use the queue.
  // Returns when to fire again, or kNever. Once it returns kNever the queue does not touch the alarm again.
  virtual TimePoint Fire(TimePoint now) = 0;

 protected:
  Alarm() = default;
  Alarm(const Alarm&) = default;
  Alarm& operator=(const Alarm&) = default;
  ~Alarm() = default;

 private:
  friend class TimerQueue;
  friend bool operator<(const Alarm& left, const Alarm& right) { return left.due_ < right.due_; }
  TimePoint due_;
};

// The alarms of one poller, behind a timerfd, so that whichever worker is free fires them. Thread-safe.
class TimerQueue {
 public:
  explicit TimerQueue(Descriptor timer) : timer_(std::move(timer)) {}

  // Replaces the alarm's time if it is already set.
  void Set(Alarm& alarm, TimePoint due);
  // Whether it was still to fire. Either way Fire() is not running once this returns.
  bool Cancel(Alarm& alarm);

  int descriptor() const { return timer_.get(); }
  // To be called when the descriptor is readable.
  void FireDue();
  // From now on no alarm fires.
  void Stop();

  // Asks the alarms that would start new tasks to put that off. Once this returns, every Fire() sees the answer.
  void Hold(bool held);
  // For Fire().
  bool held() const { return held_; }

 private:
  void Arm(TimePoint due);

  const Descriptor timer_;
  std::mutex mutex_;
  boost::intrusive::multiset<Alarm, boost::intrusive::constant_time_size<false>> alarms_;
  TimePoint armed_ = kNever;  // Never later than the first alarm.
  bool stopped_ = false;
  bool held_ = false;
};

}  // namespace trpc::internal
