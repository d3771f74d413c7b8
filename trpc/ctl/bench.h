#pragma once

#include <span>

namespace trpc {

// `trpcctl bench`. Takes the arguments after the command's name, and returns the exit code.
int RunBench(std::span<char*> args);

}  // namespace trpc
