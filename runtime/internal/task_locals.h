#pragma once

#include <memory>

namespace trpc::internal {

// What fiber-local storage hangs on.
class TaskLocals {
 public:
  virtual ~TaskLocals() = default;
};

// The running task's slot, emptied when the task ends. Outside the runtime it is the thread's, emptied when the thread
// ends. The reference stays valid across waits.
std::unique_ptr<TaskLocals>& CurrentTaskLocals();

}  // namespace trpc::internal
