#pragma once

#include <cstdint>

namespace trpc::internal {

// A worker's queues, in the order it serves them. The order is what makes batches: a connection's calls all run before
// its replies are written, and those are written before the next connection is read.
enum class Lane : uint8_t {
  kTasks,
  // Connections with replies to write.
  kOutput,
  // Connections that the poller found ready, and behind them those with requests to write, which so gather what a
  // whole round of handlers sends.
  kInput,
};

}  // namespace trpc::internal
