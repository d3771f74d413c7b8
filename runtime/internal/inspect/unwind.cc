#include "trpc/runtime/internal/inspect/unwind.h"

#include <unwind.h>

#include <boost/context/detail/fcontext.hpp>
#include <csetjmp>
#include <cstdint>

#include "trpc/runtime/internal/inspect/unsanitized.h"

namespace trpc::internal {
namespace {

namespace context = boost::context::detail;

constinit thread_local sigjmp_buf* on_fault = nullptr;

struct Walk {
  std::span<void*> frames;
  volatile size_t size = 0;  // It is read after a longjmp.
  bool passed_signal = false;
};

_Unwind_Reason_Code AddFrame(_Unwind_Context* frame, void* argument) {
  Walk& walk = *static_cast<Walk*>(argument);
  int interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
  // The frames so far are the signal handler's own.
  if (interrupted != 0 && !walk.passed_signal) {
    walk.passed_signal = true;
    walk.size = 0;
  }
  if (address == 0 || walk.size == walk.frames.size()) return _URC_END_OF_STACK;
  // Like a return address, it must lie after the instruction's first byte.
  walk.frames[walk.size] = reinterpret_cast<void*>(address + interrupted);  // NOLINT(performance-no-int-to-ptr)
  walk.size = walk.size + 1;
  return _URC_NO_REASON;
}

// It runs as if the suspended code had called it, and never returns. That code was not about to call anything, and so
// may not have its stack aligned.
#if defined(__x86_64__)
[[gnu::force_align_arg_pointer]]
#endif
TRPC_UNSANITIZED context::transfer_t WalkOnTop(context::transfer_t caller) {
  _Unwind_Backtrace(AddFrame, caller.data);
  return context::jump_fcontext(caller.fctx, nullptr);
}

}  // namespace

size_t UnwindInterrupted(std::span<void*> frames) {
  Walk walk{.frames = frames};
  sigjmp_buf escape;
  sigjmp_buf* const outer = on_fault;
  // The return from the caller's signal handler restores the signal mask.
  if (sigsetjmp(escape, /*savemask=*/0) == 0) {
    on_fault = &escape;
    _Unwind_Backtrace(AddFrame, &walk);
  }
  on_fault = outer;
  return walk.size;
}

void AbandonUnwinding() {
  if (on_fault != nullptr) siglongjmp(*on_fault, 1);
}

size_t UnwindSuspended(void* context, std::span<void*> frames) {
  Walk walk{.frames = frames};
  context::ontop_fcontext(context, &walk, WalkOnTop);
  return walk.size;
}

}  // namespace trpc::internal
