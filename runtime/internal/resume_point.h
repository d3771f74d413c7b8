#pragma once

#include <utility>

#include "trpc/runtime/executor.h"

namespace trpc::internal {

class Group;

// Where the running task carries on after a wait: its scheduling group, or its very thread if the thread model says
// so. The runtime does not finish stopping while one exists, so it is safe to use from any thread at any time.
class ResumePoint {
 public:
  ResumePoint() = default;
  ResumePoint(ResumePoint&& other) noexcept : group_(std::exchange(other.group_, nullptr)), target_(other.target_) {}
  ResumePoint& operator=(ResumePoint&& other) noexcept {
    std::swap(group_, other.group_);
    std::swap(target_, other.target_);
    return *this;
  }
  ~ResumePoint() {
    if (group_ != nullptr) Release(*group_);
  }

  // Empty on a thread outside every runtime. On an IO thread it is the group that runs that thread's handlers.
  static ResumePoint Here();

  explicit operator bool() const { return group_ != nullptr; }

  // Queues the task and leaves this point empty. The task may own this object and destroy it before Post returns.
  void Post(Task& task) &&;

 private:
  friend class Worker;
  ResumePoint(Group& group, Executor& target) : group_(&group), target_(&target) {}
  static void Release(Group& group);

  Group* group_ = nullptr;
  Executor* target_ = nullptr;
};

}  // namespace trpc::internal
