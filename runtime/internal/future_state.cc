#include "trpc/runtime/internal/future_state.h"

#include "trpc/runtime/future.h"
#include "trpc/runtime/internal/thread_local.h"
#include "trpc/runtime/internal/waiter.h"
#include "trpc/runtime/internal/worker.h"
#include "trpc/runtime/log.h"

namespace trpc::internal {
namespace {

// The continuations that a plain thread has yet to run, while it is inside one. Always null on a runtime's thread.
constinit thread_local TaskList* trampoline = nullptr;

TRPC_READS_THREAD_LOCAL void RunOnTrampoline(Task& task) {
  if (trampoline != nullptr) {
    trampoline->Push(task);
    return;
  }
  TaskList queued(task);
  trampoline = &queued;
  while (Task* next = queued.Pop()) next->Run();
  trampoline = nullptr;
}

TRPC_READS_THREAD_LOCAL Task* PopTrampoline() { return trampoline != nullptr ? trampoline->Pop() : nullptr; }

struct WakeListener final : FutureListener {
  void Notify() noexcept override { waiter.Wake(); }
  Waiter waiter;
};

}  // namespace

void ReportUncollected(const char* source, const std::exception_ptr& exception) noexcept {
  const Worker* worker = Worker::Current();
  const Logger logger = worker != nullptr ? worker->logger() : Logger();
  try {
    std::rethrow_exception(exception);
  } catch (const std::exception& error) {
    logger.Error("uncollected exception from {}: {}", source, error.what());
  } catch (...) {
    logger.Error("uncollected exception from {}: not a std::exception", source);
  }
}

void FutureStateBase::Break() noexcept {
  broken_ = true;
  StoreException(std::make_exception_ptr(BrokenPromise()));
  Publish();
}

bool FutureStateBase::WaitUntil(TimePoint deadline) {
  // What would complete this state may be queued behind the very continuation that is waiting for it.
  while (Task* queued = PopTrampoline()) {
    queued->Run();
    if (ready()) return true;
  }
  WakeListener listener;
  if (!Listen(listener)) return true;
  if (deadline != kNever) {
    if (listener.waiter.ParkUntil(deadline)) return true;
    if (Unlisten(listener)) return false;
  }
  listener.waiter.Park();
  return true;
}

void Continuation::Notify() noexcept {
  if (!resume_) resume_ = ResumePoint::Here();
  if (resume_) {
    std::move(resume_).Post(*this);
  } else {
    RunOnTrampoline(*this);
  }
}

}  // namespace trpc::internal
