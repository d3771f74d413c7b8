#pragma once

#include <concepts>
#include <utility>

#include "trpc/runtime/executor.h"
#include "trpc/runtime/future.h"

namespace trpc {

// Runs `function` as a new task, and returns the future of what it returns or throws. Get() joins the task; dropping
// the future detaches it. If it returns a future, that is waited for, so it may be a coroutine lambda with captures.
template <std::invocable Function>
auto Spawn(Executor& executor, Function&& function) {
  return internal::StartFutureTask(std::forward<Function>(function), [&executor](Task& task) { executor.Post(task); });
}

// The same, next to the running task. A plain thread has to name an executor.
template <std::invocable Function>
auto Spawn(Function&& function) {
  return Spawn(Executor::Here(), std::forward<Function>(function));
}

}  // namespace trpc
