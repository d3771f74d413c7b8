#pragma once

#include <span>

namespace trpc {

// `trpcctl check FILE`. `args` is what follows the subcommand's name. Returns the exit code.
int RunCheck(std::span<char*> args);

}  // namespace trpc
