#include "trpc/runtime/executor.h"

#include "trpc/runtime/check.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc {

Executor* Executor::Current() {
  const internal::Worker* worker = internal::Worker::Current();
  return worker != nullptr ? &worker->group().handlers() : nullptr;
}

Executor& Executor::Here() {
  Executor* executor = Current();
  TRPC_CHECK(executor != nullptr, "this thread belongs to no runtime, so pass the Runtime as the executor");
  return *executor;
}

}  // namespace trpc
