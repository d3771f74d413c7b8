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

}  // namespace trpc::internal
