#pragma once

// A parked fiber may be resumed at any moment, and making it wait for an onlooker would slow every switch. So it is
// copied with no lock, and the copy counts only if the fiber's count of parks and resumptions stayed the same
// meanwhile. The stack is then walked in the copy, where the words that pointed into the stack point into the copy.

#include <cstdint>
#include <vector>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/trace_id.h"

namespace trpc::internal {

class Fiber;

class FiberCopy {
 public:
  // False if the fiber is not parked, or has not stayed so.
  bool Take(const Fiber& fiber, bool with_stack);

  const char* label() const { return label_; }
  TimePoint parked_at() const { return TimePoint(Duration(parked_at_)); }
  TraceId trace_id() const { return trace_id_; }
  // Once for each Take. Empty without the stack.
  std::vector<void*> Unwind();

 private:
  void CopyFields(const Fiber& fiber);
  void CopyStack(const Fiber& fiber);

  const char* label_ = nullptr;
  Duration::rep parked_at_ = 0;
  TraceId trace_id_;
  void* context_ = nullptr;
  std::vector<uintptr_t> stack_;
};

}  // namespace trpc::internal
