#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "trpc/runtime/clock.h"

namespace trpc::internal {

// Blocks a thread of one's own for `time`, or until `stop`. Returns whether to go on.
inline bool Rest(const std::stop_token& stop, Duration time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_until(lock, stop, After(time), [] { return false; });
  return !stop.stop_requested();
}

}  // namespace trpc::internal
