#pragma once

#include <chrono>

#include "trpc/runtime/clock.h"

namespace trpc::internal {

// When a wait ends whose `timeout` is, as in a config or on the wire, zero for no limit.
inline TimePoint Limit(TimePoint from, std::chrono::milliseconds timeout) {
  return timeout.count() > 0 ? from + timeout : kNever;
}

}  // namespace trpc::internal
