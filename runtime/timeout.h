#pragma once

// Futures and time. The executor keeps the time, and its runtime does not finish stopping while a delay is pending.

#include <array>
#include <utility>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/executor.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/internal/fallible.h"
#include "trpc/runtime/internal/first_ready.h"
#include "trpc/runtime/status.h"

namespace trpc {

// A future that is ready at a time: a coroutine's sleep. Dropping it cancels the delay.
Future<> DelayUntil(TimePoint due, Executor& executor = Executor::Here());
inline Future<> Delay(Duration delay, Executor& executor = Executor::Here()) {
  return DelayUntil(After(delay), executor);
}

TRPC_BEGIN_COROUTINE_TEMPLATES

// The future's outcome if it is ready by the deadline, else kDeadlineExceeded; the work behind it then goes on,
// detached. T becomes Result<T> and void becomes Status, while a Result or Status stays as it is.
template <typename T>
Future<internal::Fallible<T>> WithDeadline(Future<T> future, TimePoint deadline,
                                           Executor& executor = Executor::Here()) {
  if (!future.ready()) {
    const Future<> expired = DelayUntil(deadline, executor);
    const std::array<internal::FutureStateBase*, 2> states = {&internal::FutureAccess::State(future),
                                                              &internal::FutureAccess::State(expired)};
    co_await internal::FirstReady(states);
  }
  if (!future.ready()) co_return Status(StatusCode::kDeadlineExceeded, "the future was not ready in time");
  co_return internal::CallFallible([&future] { return std::move(future).Get(); });
}

template <typename T>
Future<internal::Fallible<T>> WithTimeout(Future<T> future, Duration timeout, Executor& executor = Executor::Here()) {
  return WithDeadline(std::move(future), After(timeout), executor);
}

TRPC_END_COROUTINE_TEMPLATES

}  // namespace trpc
