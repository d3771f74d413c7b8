#pragma once

#include <cstddef>
#include <memory>

#include "trpc/runtime/task.h"

namespace trpc {

namespace internal {
class TimerQueue;
}  // namespace internal

// Somewhere to run tasks: a Runtime, one of its scheduling groups, or one of its threads.
class Executor {
 public:
  // Where new work of the running task belongs: its scheduling group. Null on a thread outside every runtime.
  static Executor* Current();
  // The same, for callers that must be on a runtime's thread.
  static Executor& Here();

  // Queues the task. Never blocks, never fails, and may be called from any thread until the runtime stops.
  virtual void Post(Task& task) = 0;
  // How many threads may run what is posted here.
  virtual size_t concurrency() const = 0;
  // Where timers for this executor's tasks wait. They no longer fire once the runtime has stopped.
  virtual const std::shared_ptr<internal::TimerQueue>& timers() = 0;

 protected:
  Executor() = default;
  Executor(const Executor&) = default;
  Executor& operator=(const Executor&) = default;
  ~Executor() = default;
};

}  // namespace trpc
