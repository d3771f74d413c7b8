#pragma once

#include <cerrno>

#include "trpc/runtime/internal/thread_local.h"

namespace trpc::internal {

// errno, for code that a task may call. The compiler takes errno's address for a constant, so once such code is inlined
// next to a wait it would read that of the thread which the task has left.
TRPC_READS_THREAD_LOCAL inline int LastError() { return errno; }

}  // namespace trpc::internal
