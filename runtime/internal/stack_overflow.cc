#include "trpc/runtime/internal/stack_overflow.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <string_view>
#include <tuple>

#include "trpc/runtime/internal/inspect/unwind.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {
namespace {

struct sigaction previous_action;

void Say(std::string_view text) { std::ignore = write(STDERR_FILENO, text.data(), text.size()); }

void OnFault(int signal, siginfo_t* info, void* context) {
  AbandonUnwinding();
  Worker* worker = Worker::Current();
  if (worker != nullptr && worker->fibers().running().stack().Guards(info->si_addr)) {
    const char* label = worker->fibers().label();
    Say("stack overflow in ");
    Say(label != nullptr ? label : "a task");
    Say(": use less stack, or raise fiber_stack_size\n");
  }
  if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, info, context);
    return;
  }
  sigaction(signal, &previous_action, nullptr);
  std::ignore = raise(signal);
}

}  // namespace

struct StackOverflowReporter::SignalStack {
  std::array<char, size_t{64} << 10> bytes;
  stack_t previous;
};

StackOverflowReporter::StackOverflowReporter() : stack_(std::make_unique_for_overwrite<SignalStack>()) {
  // Its owner is on the thread's own stack, which LeakSanitizer does not scan if the process ends during a fiber.
  LeakOnPurpose(stack_.get());
  const stack_t stack{.ss_sp = stack_->bytes.data(), .ss_flags = 0, .ss_size = stack_->bytes.size()};
  sigaltstack(&stack, &stack_->previous);
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action{};
    action.sa_sigaction = OnFault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, &previous_action);
  });
}

StackOverflowReporter::~StackOverflowReporter() { sigaltstack(&stack_->previous, nullptr); }

}  // namespace trpc::internal
