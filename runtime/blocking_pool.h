#pragma once

#include <atomic>
#include <concepts>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "trpc/runtime/future.h"
#include "trpc/runtime/internal/fallible.h"
#include "trpc/runtime/result.h"
#include "trpc/runtime/task.h"

namespace trpc {

struct BlockingPoolOptions {
  size_t threads = 8;
  // How many jobs may wait for a thread. More are refused.
  size_t max_queued = 1024;
};

// Plain threads for work that blocks its thread, such as file IO or a client library with its own sockets. Thread-safe.
class BlockingPool {
 public:
  static Result<std::unique_ptr<BlockingPool>> Start(const BlockingPoolOptions& options = {});

  BlockingPool(const BlockingPool&) = delete;
  BlockingPool& operator=(const BlockingPool&) = delete;
  // Blocks until the jobs already accepted have run. Not from a job.
  ~BlockingPool();

  // Parks the caller while a thread of the pool calls `function`, then returns its result or throws its exception. T
  // becomes Result<T> and void becomes Status, since a full pool answers kResourceExhausted at once, without the call.
  template <std::invocable Function>
  auto Run(Function&& function) {
    // A job that queued behind itself could wait for ever.
    if (OwnsThisThread()) return internal::CallFallible(function);
    return Submit([&function] { return function(); }).Get();
  }

  // The same without waiting.
  template <std::invocable Function>
  Future<internal::Fallible<internal::Returned<Function>>> Submit(Function function) {
    Place place = TakePlace();
    if (place == nullptr) return MakeReadyFuture<internal::Fallible<internal::Returned<Function>>>(Refusal());
    auto job = [place = std::move(place), function = std::move(function)]() mutable {
      return internal::CallFallible(function);
    };
    return internal::StartFutureTask(std::move(job), [this](Task& task) { Post(task); });
  }

 private:
  struct GiveBack {
    void operator()(std::atomic<size_t>* jobs) const { jobs->fetch_sub(1, std::memory_order_relaxed); }
  };
  // A job's share of the limit. It is free again before the job's future is ready.
  using Place = std::unique_ptr<std::atomic<size_t>, GiveBack>;

  explicit BlockingPool(const BlockingPoolOptions& options) : options_(options) {}

  Place TakePlace();
  Status Refusal() const;
  void Post(Task& task);
  bool OwnsThisThread() const;
  void Work();

  const BlockingPoolOptions options_;
  std::atomic<size_t> jobs_ = 0;  // Queued or running.
  std::mutex mutex_;
  std::condition_variable wake_;
  TaskList queue_;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace trpc
