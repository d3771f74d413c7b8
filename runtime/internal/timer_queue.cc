#include "trpc/runtime/internal/timer_queue.h"

#include <sys/timerfd.h>

#include <algorithm>

#include "trpc/runtime/internal/futex.h"

namespace trpc::internal {

void TimerQueue::Set(Alarm& alarm, TimePoint due) {
  const std::lock_guard lock(mutex_);
  if (alarm.is_linked()) alarms_.erase(alarms_.iterator_to(alarm));
  alarm.due_ = due;
  alarms_.insert(alarms_.end(), alarm);
  Arm(due);
}

bool TimerQueue::Cancel(Alarm& alarm) {
  const std::lock_guard lock(mutex_);
  if (!alarm.is_linked()) return false;
  alarms_.erase(alarms_.iterator_to(alarm));
  return true;
}

void TimerQueue::FireDue() {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  const TimePoint now = Clock::now();
  while (!alarms_.empty() && alarms_.begin()->due_ <= now) {
    Alarm& alarm = *alarms_.begin();
    alarms_.erase(alarms_.begin());
    if (const TimePoint again = alarm.Fire(now); again != kNever) {
      alarm.due_ = std::max(again, now + Duration(1));
      alarms_.insert(alarm);
    }
  }
  if (armed_ <= now) armed_ = kNever;
  if (!alarms_.empty()) Arm(alarms_.begin()->due_);
}

void TimerQueue::Stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
}

void TimerQueue::Hold(bool held) {
  const std::lock_guard lock(mutex_);
  held_ = held;
}

void TimerQueue::Arm(TimePoint due) {
  if (due >= armed_) return;
  // To timerfd_settime zero means never. The poller is edge-triggered, so the descriptor needs no reading.
  armed_ = std::max(due, TimePoint(Duration(1)));
  const itimerspec setting{.it_interval = {}, .it_value = ToTimespec(armed_)};
  timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
}

}  // namespace trpc::internal
