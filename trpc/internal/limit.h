#pragma once

#include <chrono>

#include "trpc/runtime/clock.h"

namespace trpc::internal {

// How long a peer has for a greeting or a head, from its first byte to its last.
inline constexpr std::chrono::seconds kLongestHead(10);

// When a wait ends whose `timeout` is, as in a config or on the wire, zero for no limit.
inline TimePoint Limit(TimePoint from, std::chrono::milliseconds timeout) {
  return timeout.count() > 0 ? from + timeout : kNever;
}

}  // namespace trpc::internal
