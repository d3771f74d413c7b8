#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace trpc::internal {

// The functions that another thread of this process is in, innermost first. Empty if they cannot be had.
std::vector<std::string> BacktraceOf(pid_t thread);

}  // namespace trpc::internal
