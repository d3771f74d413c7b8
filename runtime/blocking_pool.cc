#include "trpc/runtime/blocking_pool.h"

#include <fmt/core.h>
#include <pthread.h>

#include <system_error>

#include "trpc/runtime/check.h"
#include "trpc/runtime/internal/thread_local.h"

namespace trpc {
namespace {

constinit thread_local const BlockingPool* this_threads_pool = nullptr;

}  // namespace

Result<std::unique_ptr<BlockingPool>> BlockingPool::Start(const BlockingPoolOptions& options) {
  if (options.threads == 0) return Status(StatusCode::kInvalidArgument, "a blocking pool needs at least one thread");
  std::unique_ptr<BlockingPool> pool(new BlockingPool(options));
  // All at once: a thread started on demand would inherit the CPU of the pinned worker that asked for it.
  try {
    while (pool->threads_.size() < options.threads) pool->threads_.emplace_back(&BlockingPool::Work, pool.get());
  } catch (const std::system_error& error) {
    return Status::FromErrno(StatusCode::kResourceExhausted, "start a blocking pool's thread", error.code().value());
  }
  return pool;
}

BlockingPool::~BlockingPool() {
  TRPC_CHECK(!OwnsThisThread(), "a blocking pool cannot be destroyed by its own job");
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

BlockingPool::Place BlockingPool::TakePlace() {
  size_t jobs = jobs_.load(std::memory_order_relaxed);
  do {
    if (jobs >= options_.threads && jobs - options_.threads >= options_.max_queued) return nullptr;
  } while (!jobs_.compare_exchange_weak(jobs, jobs + 1, std::memory_order_relaxed));
  return Place(&jobs_);
}

Status BlockingPool::Refusal() const {
  return {StatusCode::kResourceExhausted, fmt::format("the blocking pool is full (threads: {}, max_queued: {})",
                                                      options_.threads, options_.max_queued)};
}

void BlockingPool::Post(Task& task) {
  // Notified under the lock, since the job's end may be the owner's cue to destroy the pool.
  const std::lock_guard lock(mutex_);
  queue_.Push(task);
  wake_.notify_one();
}

TRPC_READS_THREAD_LOCAL bool BlockingPool::OwnsThisThread() const { return this_threads_pool == this; }

void BlockingPool::Work() {
  this_threads_pool = this;
  pthread_setname_np(pthread_self(), "trpc-blocking");
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    Task* job = queue_.Pop();
    if (job == nullptr) return;
    lock.unlock();
    job->Run();
  }
}

}  // namespace trpc
