#include "trpc/runtime/internal/task_locals.h"

#include "trpc/runtime/internal/thread_local.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {
namespace {

struct ThreadSlot {
  ~ThreadSlot() { EndTaskLocals(locals); }
  std::unique_ptr<TaskLocals> locals;
};

}  // namespace

TRPC_READS_THREAD_LOCAL std::unique_ptr<TaskLocals>& CurrentTaskLocals() {
  if (Worker* worker = Worker::Current()) return worker->fibers().running().locals();
  thread_local ThreadSlot of_thread;
  return of_thread.locals;
}

TRPC_READS_THREAD_LOCAL Shift*& CurrentTaskShift() {
  if (Worker* worker = Worker::Current()) return worker->fibers().running().shift();
  thread_local Shift* of_thread = nullptr;
  return of_thread;
}

}  // namespace trpc::internal
