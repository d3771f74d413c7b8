#pragma once

#include <type_traits>
#include <utility>

#include "trpc/runtime/result.h"
#include "trpc/runtime/status.h"

namespace trpc::internal {

template <typename T>
struct FallibleOf {
  using type = Result<T>;
};
template <typename T>
struct FallibleOf<Result<T>> : FallibleOf<T> {};
template <>
struct FallibleOf<Status> {
  using type = Status;
};
template <>
struct FallibleOf<void> : FallibleOf<Status> {};

// The simplest type that holds a T or an error.
template <typename T>
using Fallible = typename FallibleOf<T>::type;

template <typename Function>
Fallible<std::remove_cvref_t<std::invoke_result_t<Function>>> CallFallible(Function&& function) {
  if constexpr (std::is_void_v<std::invoke_result_t<Function>>) {
    std::forward<Function>(function)();
    return Status();
  } else {
    return std::forward<Function>(function)();
  }
}

}  // namespace trpc::internal
