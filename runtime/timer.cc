#include "trpc/runtime/timer.h"

#include <exception>
#include <mutex>
#include <vector>

#include "trpc/runtime/check.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/task_locals.h"
#include "trpc/runtime/internal/timer_queue.h"

namespace trpc {
namespace {

// Tells the running task from every other, even after it has moved to another thread.
const void* ThisTask() { return &internal::CurrentTaskLocals(); }

}  // namespace

// It is idle, or else in exactly one place: the timer queue, a run queue, or Run(). Only from the first can it be taken
// back; in the others Run() acts on whatever has changed. Callbacks are neither run nor destroyed under the mutex.
class Timer::Core final : public std::enable_shared_from_this<Core>, private Task, private internal::Alarm {
 public:
  explicit Core(Executor& executor) : executor_(executor), timers_(executor.timers()) {}

  void Start(TimePoint due, Duration period, Callback callback) {
    TRPC_CHECK(callback, "the timer's callback is empty");
    const std::lock_guard lock(mutex_);
    // Otherwise a callback that sets its own timer again could never be cancelled.
    if (!cancellers_.empty()) return;
    std::swap(callback_, callback);
    due_ = due;
    period_ = period;
    if (idle_ || timers_->Cancel(*this)) Rearm();
  }

  bool Cancel() {
    Callback dropped;
    std::unique_lock lock(mutex_);
    const bool was_set = callback_ || periodic();
    std::swap(callback_, dropped);
    period_ = {};
    if (!idle_ && timers_->Cancel(*this)) idle_ = true;
    if (runner_ != nullptr && runner_ != ThisTask()) {
      const Future<> finished = cancellers_.emplace_back().GetFuture();
      lock.unlock();
      finished.Wait();
    }
    return was_set;
  }

 private:
  bool periodic() const { return period_ != Duration::zero(); }

  TimePoint Fire(TimePoint now) override {
    constexpr std::chrono::milliseconds kAskAgain(10);
    if (timers_->held()) return now + kAskAgain;
    queued_self_ = shared_from_this();
    executor_.Post(*this);
    return kNever;
  }

  void Run() noexcept override {
    const std::shared_ptr<Core> self = std::move(queued_self_);
    std::unique_lock lock(mutex_);
    if (callback_ && due_ <= Clock::now()) RunCallback(lock);
    Rearm();
    std::vector<Promise<>> cancellers = std::exchange(cancellers_, {});
    lock.unlock();
    for (Promise<>& canceller : cancellers) canceller.SetValue();
  }

  void RunCallback(std::unique_lock<std::mutex>& lock) {
    Callback callback = std::exchange(callback_, nullptr);
    runner_ = ThisTask();
    lock.unlock();
    try {
      callback();
    } catch (...) {
      internal::ReportUncollected("a timer's callback", std::current_exception());
    }
    lock.lock();
    if (periodic() && !callback_) {
      callback_ = std::move(callback);
      const TimePoint now = Clock::now();
      due_ = After(period_ - ((now - due_) % period_), now);
    } else {
      lock.unlock();
      callback = nullptr;
      lock.lock();
    }
    runner_ = nullptr;
  }

  void Rearm() {
    idle_ = !callback_;
    if (!idle_) timers_->Set(*this, due_);
  }

  Executor& executor_;  // Alive for as long as `timers_` fires.
  const std::shared_ptr<internal::TimerQueue> timers_;
  std::shared_ptr<Core> queued_self_;  // From Fire() to Run(), when the handle may go.

  std::mutex mutex_;
  Callback callback_;  // Empty while it runs.
  TimePoint due_;
  Duration period_{};
  bool idle_ = true;
  const void* runner_ = nullptr;
  std::vector<Promise<>> cancellers_;
};

Timer::Timer(Executor& executor) : core_(std::allocate_shared<Core>(internal::PoolAllocator<Core>(), executor)) {}

Timer& Timer::operator=(Timer&& other) noexcept {
  if (this != &other) {
    Cancel();
    core_ = std::move(other.core_);
  }
  return *this;
}

void Timer::RunAt(TimePoint due, Callback callback) { core().Start(due, Duration::zero(), std::move(callback)); }

void Timer::RunEvery(Duration period, Callback callback) {
  TRPC_CHECK(period > Duration::zero(), "a timer's period must be positive");
  core().Start(After(period), period, std::move(callback));
}

bool Timer::Cancel() { return core_ != nullptr && core_->Cancel(); }

Timer::Core& Timer::core() const {
  TRPC_CHECK(core_ != nullptr, "the timer was moved from");
  return *core_;
}

}  // namespace trpc
