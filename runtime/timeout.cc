#include "trpc/runtime/timeout.h"

#include <memory>
#include <mutex>

#include "trpc/runtime/internal/resume_point.h"
#include "trpc/runtime/internal/timer_queue.h"

namespace trpc {
namespace {

// Runs twice as a task: on its executor to take a resume point and set the alarm, and after the alarm to publish.
class DelayState final : public internal::FutureState<void>, public Task, private internal::Alarm {
 public:
  DelayState(TimePoint due, Executor& executor) : due_(due), timers_(executor.timers()) {}

  void Run() noexcept override {
    if (!Arm()) Publish();
  }

 private:
  bool Arm() {
    const std::lock_guard lock(mutex_);
    if (std::exchange(started_, true)) return false;
    resume_ = internal::ResumePoint::Here();
    timers_->Set(*this, due_);
    return true;
  }

  // Whether that leaves no Run() to come.
  bool Disarm() {
    const std::lock_guard lock(mutex_);
    return std::exchange(started_, true) && timers_->Cancel(*this);
  }

  TimePoint Fire(TimePoint /*now*/) override {
    std::move(resume_).Post(*this);
    return kNever;
  }

  void OnUnwanted() noexcept override {
    if (Disarm()) Publish();
  }

  const TimePoint due_;
  const std::shared_ptr<internal::TimerQueue> timers_;
  std::mutex mutex_;
  bool started_ = false;
  internal::ResumePoint resume_;
};

}  // namespace

Future<> DelayUntil(TimePoint due, Executor& executor) {
  auto* delay = new DelayState(due, executor);
  Future<> future = internal::FutureAccess::Adopt(*delay);
  if (&executor == Executor::Current()) {
    delay->Run();
  } else {
    executor.Post(*delay);
  }
  return future;
}

}  // namespace trpc
