#pragma once

#include <mutex>

#include "trpc/runtime/executor.h"

namespace trpc::internal {

// Runs the filters that may wait, for calls that return a future. Clients share it, since they may outlive their App.
class FilterHost {
 public:
  // `executor` is for callers outside every runtime, and must last until Close.
  explicit FilterHost(Executor& executor) : executor_(&executor) {}

  // False if there is nowhere left to run the task.
  bool Post(Task& task) {
    if (Executor* here = Executor::Current()) {
      here->Post(task);
      return true;
    }
    const std::lock_guard lock(mutex_);
    if (executor_ != nullptr) executor_->Post(task);
    return executor_ != nullptr;
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    executor_ = nullptr;
  }

 private:
  std::mutex mutex_;
  Executor* executor_;
};

}  // namespace trpc::internal
