#pragma once

#include <memory>

namespace trpc::internal {

// While it exists, a task that runs into its stack's guard on this thread says so before the process dies. Every fault
// goes on to the handler that was there before.
class StackOverflowReporter {
 public:
  StackOverflowReporter();
  StackOverflowReporter(const StackOverflowReporter&) = delete;
  StackOverflowReporter& operator=(const StackOverflowReporter&) = delete;
  ~StackOverflowReporter();

 private:
  struct SignalStack;
  std::unique_ptr<SignalStack> stack_;
};

}  // namespace trpc::internal
