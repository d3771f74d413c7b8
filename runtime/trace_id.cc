#include "trpc/runtime/trace_id.h"

#include <fmt/core.h>

#include <utility>

#include "trpc/runtime/internal/thread_local.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc {
namespace {

TRPC_READS_THREAD_LOCAL TraceId& SlotOfThread() {
  constinit thread_local TraceId of_thread;
  return of_thread;
}

// Stays valid across waits.
TraceId& Slot() {
  internal::Worker* worker = internal::Worker::Current();
  return worker != nullptr ? worker->fibers().running().trace_id() : SlotOfThread();
}

}  // namespace

std::string TraceId::ToString() const { return *this ? fmt::format("{:016x}{:016x}", high, low) : std::string(); }

TraceId CurrentTraceId() { return Slot(); }

void TraceScope::Enter(const TraceId& id) {
  slot_ = &Slot();
  outer_ = std::exchange(*slot_, id);
}

}  // namespace trpc
