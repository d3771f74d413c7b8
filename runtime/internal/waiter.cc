#include "trpc/runtime/internal/waiter.h"

#include "trpc/runtime/internal/futex.h"
#include "trpc/runtime/internal/timer_queue.h"
#include "trpc/runtime/internal/worker.h"

// Three parties set one bit each: the thread that has left the fiber, the waker and the timer. The fiber is queued by
// whoever is first to find it both parked and signalled.

namespace trpc::internal {

class Waiter::Timeout final : public Alarm {
 public:
  explicit Timeout(Waiter& waiter) : waiter_(waiter) {}
  TimePoint Fire(TimePoint /*now*/) override {
    waiter_.Signal(kExpired);
    return kNever;
  }

 private:
  Waiter& waiter_;
};

void Waiter::Park() {
  if ((state_.load(std::memory_order_acquire) & kWoken) != 0) return;
  Worker* worker = Worker::Current();
  if (worker == nullptr || !worker->fibers().ReserveSpare()) [[unlikely]] {
    BlockThread(kNever);
    return;
  }
  fiber_ = &worker->fibers().running();
  fiber_->set_parked_at(worker->task_tick());
  resume_ = worker->MakeResumePoint();
  worker->Suspend(OnSuspended, this);
}

bool Waiter::ParkUntil(TimePoint deadline) {
  if (deadline == kNever) return Park(), true;
  if ((state_.load(std::memory_order_acquire) & kWoken) != 0) return true;
  Worker* worker = Worker::Current();
  if (worker == nullptr || !worker->fibers().ReserveSpare()) return BlockThread(deadline);
  TimerQueue& timers = *worker->timers();
  Timeout timeout(*this);
  timers.Set(timeout, deadline);
  Park();
  timers.Cancel(timeout);
  return (state_.fetch_and(kWoken, std::memory_order_acq_rel) & kWoken) != 0;
}

void Waiter::OnSuspended(Fiber& fiber, void* waiter) {
  auto& self = *static_cast<Waiter*>(waiter);
  fiber.MarkParked();
  if (self.state_.fetch_add(kFiberParked, std::memory_order_acq_rel) != 0) std::move(self.resume_).Post(fiber);
}

void Waiter::Signal(Bits reason) {
  const std::atomic<uint32_t>* word = &state_;
  const uint32_t before = state_.fetch_add(reason, std::memory_order_acq_rel);
  if (before == kFiberParked) {
    std::move(resume_).Post(*fiber_);
  } else if (before == kThreadParked) {
    FutexWake(word);
  }
}

bool Waiter::BlockThread(TimePoint deadline) {
  state_.fetch_or(kThreadParked, std::memory_order_acq_rel);
  while (state_.load(std::memory_order_acquire) == kThreadParked && !HasPassed(deadline)) {
    FutexWait(state_, kThreadParked, deadline);
  }
  return (state_.fetch_and(kWoken, std::memory_order_acq_rel) & kWoken) != 0;
}

}  // namespace trpc::internal
