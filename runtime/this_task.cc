#include "trpc/runtime/this_task.h"

#include <thread>

#include "trpc/runtime/internal/waiter.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc {

void SleepUntil(TimePoint deadline) { internal::Waiter().ParkUntil(deadline); }

void Yield() {
  internal::Worker* worker = internal::Worker::Current();
  if (worker == nullptr || !worker->fibers().ReserveSpare()) {
    std::this_thread::yield();
    return;
  }
  worker->Yield();
}

}  // namespace trpc
