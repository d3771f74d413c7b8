#pragma once

#include <cstddef>
#include <span>

#include "trpc/runtime/future.h"

namespace trpc::internal {

// The index of the first of `states` to be ready; of several that already are, the lowest. There must be at least
// one. The caller keeps the span and the states alive, and does not use them, until the result is ready.
Future<size_t> FirstReady(std::span<FutureStateBase* const> states);

}  // namespace trpc::internal
