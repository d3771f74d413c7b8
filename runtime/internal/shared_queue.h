#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "trpc/runtime/internal/spin_lock.h"
#include "trpc/runtime/task.h"
#include "trpc/runtime/thread_model.h"

namespace trpc::internal {

// A queue that any thread may push to and pop from, a batch per lock. Its size is sequentially consistent: either a
// pusher then sees a sleeper, or the sleeper sees the task.
class alignas(64) SharedQueue {
 public:
  explicit SharedQueue(std::unique_ptr<RunQueue> order = nullptr) : order_(std::move(order)) {}

  size_t size() const { return size_.load(); }
  bool empty() const { return size() == 0; }

  void Push(TaskList& tasks) {
    const std::lock_guard lock(lock_);
    size_.store(size_.load(std::memory_order_relaxed) + tasks.size());
    if (order_) {
      order_->Push(tasks);
    } else {
      tasks_.Append(tasks);
    }
  }

  TaskList Pop(size_t most) {
    if (empty()) return {};
    const std::lock_guard lock(lock_);
    const size_t size = size_.load(std::memory_order_relaxed);
    TaskList taken = order_ && size > 0 ? order_->Pop(most) : tasks_.PopUpTo(most);
    size_.store(size - taken.size(), std::memory_order_release);
    return taken;
  }

 private:
  SpinLock lock_;
  std::atomic<size_t> size_ = 0;
  TaskList tasks_;
  const std::unique_ptr<RunQueue> order_;
};

}  // namespace trpc::internal
