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

class Shift;
// Set while the running task is serving actors, and otherwise null. The reference stays valid across waits.
Shift*& CurrentTaskShift();

// Empties a slot, which the destructors of its values may fill again.
inline void EndTaskLocals(std::unique_ptr<TaskLocals>& slot) {
  while (slot != nullptr) slot.reset();
}

}  // namespace trpc::internal
