#pragma once

// Waiting for several futures at once.

#include <array>
#include <concepts>
#include <cstddef>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "trpc/runtime/future.h"
#include "trpc/runtime/internal/first_ready.h"
#include "trpc/runtime/internal/pool.h"

namespace trpc {

namespace internal {

template <typename T>
Stored<T> GetStored(Future<T> future) {
  if constexpr (std::is_void_v<T>) {
    std::move(future).Get();
    return {};
  } else {
    return std::move(future).Get();
  }
}

}  // namespace internal

TRPC_BEGIN_COROUTINE_TEMPLATES

// The values, in the order given. It is ready only once every future is, even if one fails, so the work behind them
// may borrow from the caller. It then holds the first exception in that order; any others are logged.
template <typename T>
Future<std::conditional_t<std::is_void_v<T>, void, std::vector<internal::Stored<T>>>> WhenAll(
    std::vector<Future<T>> futures) {
  for (const Future<T>& future : futures) co_await internal::ReadyAwaiter(internal::FutureAccess::State(future));
  if constexpr (std::is_void_v<T>) {
    for (Future<T>& future : futures) std::move(future).Get();
  } else {
    std::vector<T> values;
    values.reserve(futures.size());
    for (Future<T>& future : futures) values.push_back(std::move(future).Get());
    co_return std::move(values);
  }
}

// The same for futures of any types. A Future<void> gives a std::monostate.
template <typename... T>
Future<std::tuple<internal::Stored<T>...>> WhenAll(Future<T>... futures) {
  const std::array<internal::FutureStateBase*, sizeof...(T)> states = {&internal::FutureAccess::State(futures)...};
  for (internal::FutureStateBase* state : states) co_await internal::ReadyAwaiter(*state);
  co_return std::tuple<internal::Stored<T>...>{internal::GetStored(std::move(futures))...};
}

template <typename T>
struct WhenAnyResult {
  // The first one's value or exception.
  T Get() && { return std::move(futures[index]).Get(); }

  // Which future was ready first; of several that already were, the lowest.
  size_t index = 0;
  // All of them, in the order given and still usable.
  std::vector<Future<T>> futures{};
};

// Ready once any future holds a value or an exception. Given none, it holds a std::invalid_argument.
template <typename T>
Future<WhenAnyResult<T>> WhenAny(std::vector<Future<T>> futures) {
  if (futures.empty()) throw std::invalid_argument("WhenAny needs at least one future");
  std::vector<internal::FutureStateBase*, internal::PoolAllocator<internal::FutureStateBase*>> states;
  states.reserve(futures.size());
  for (const Future<T>& future : futures) states.push_back(&internal::FutureAccess::State(future));
  WhenAnyResult<T> result;
  result.index = co_await internal::FirstReady(states);
  result.futures = std::move(futures);
  co_return std::move(result);
}

template <typename T, std::same_as<Future<T>>... Rest>
Future<WhenAnyResult<T>> WhenAny(Future<T> first, Rest... rest) {
  std::vector<Future<T>> futures;
  futures.reserve(1 + sizeof...(rest));
  futures.push_back(std::move(first));
  (futures.push_back(std::move(rest)), ...);
  return WhenAny(std::move(futures));
}

TRPC_END_COROUTINE_TEMPLATES

}  // namespace trpc
