#pragma once

#include <sys/types.h>

#include <vector>

namespace trpc::internal {

// The frames of another thread of this process, innermost first. Empty if they cannot be had.
std::vector<void*> BacktraceOf(pid_t thread);

}  // namespace trpc::internal
