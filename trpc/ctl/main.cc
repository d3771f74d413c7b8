#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>
#include <string_view>

#include "trpc/ctl/bench.h"
#include "trpc/ctl/check.h"
#include "trpc/version.h"

namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  // Takes the arguments after the command's name, and returns the exit code.
  int (*run)(std::span<char*> args);
};

constexpr std::array kCommands = {
    Command{"bench", "Load a server, and print its throughput, latency and errors", trpc::RunBench},
    Command{"check", "Print a config file resolved, or say what is wrong with it", trpc::RunCheck},
};

void PrintUsage(std::FILE* out) {
  fmt::print(out, "Usage: trpcctl COMMAND [ARGUMENTS]\n\nCommands:\n");
  for (const Command& command : kCommands) fmt::print(out, "  {:<8}{}\n", command.name, command.summary);
  fmt::print(out, "\n`trpcctl COMMAND --help` says more.\n");
}

}  // namespace

int main(int argc, char** argv) {
  const std::span<char*> args(argv, argc);
  const std::string_view name = args.size() > 1 ? args[1] : "";
  if (name == "help" || name == "--help" || name == "-h") {
    PrintUsage(stdout);
    return 0;
  }
  if (name == "--version") {
    fmt::print("trpcctl {}\n", trpc::kVersion);
    return 0;
  }
  const auto* command = std::ranges::find(kCommands, name, &Command::name);
  if (command != kCommands.end()) return command->run(args.subspan(2));
  if (!name.empty()) fmt::print(stderr, "trpcctl: unknown command \"{}\"\n\n", name);
  PrintUsage(stderr);
  return 2;
}
