#pragma once

#include <atomic>
#include <mutex>
#include <stop_token>

#include "trpc/runtime/internal/spin_lock.h"
#include "trpc/runtime/spawn.h"

namespace trpc::internal {

// Cancels one call. It allocates only if the handler asks for a token.
class Cancellation {
 public:
  bool requested() const { return requested_.load(std::memory_order_acquire); }

  std::stop_token token() {
    const std::lock_guard lock(lock_);
    if (!source_.stop_possible()) {
      source_ = {};
      if (requested()) source_.request_stop();
    }
    return source_.get_token();
  }

  // A token's callbacks are user code, so they run as a task of `handlers`.
  void Request(Executor& handlers) {
    std::unique_lock lock(lock_);
    if (requested_.exchange(true) || !source_.stop_possible()) return;
    std::stop_source source = source_;
    lock.unlock();
    Spawn(handlers, [source = std::move(source)]() mutable { source.request_stop(); });
  }

  // Once nobody else uses it.
  void Reset() {
    requested_.store(false, std::memory_order_relaxed);
    source_ = std::stop_source(std::nostopstate);
  }

 private:
  SpinLock lock_;
  std::atomic<bool> requested_ = false;
  std::stop_source source_{std::nostopstate};
};

}  // namespace trpc::internal
