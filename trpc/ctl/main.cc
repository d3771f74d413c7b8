#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>
#include <string_view>

#include "trpc/ctl/commands.h"
#include "trpc/version.h"

namespace {

struct Command {
  std::string_view name;
  std::string_view summary;
  // Takes the arguments after the command's name, and returns the exit code.
  int (*run)(std::span<char*> args);
};

constexpr std::array kCommands = {
    Command{"new", "Write a project with a service, a client and a test", trpc::ctl::RunNew},
    Command{"check", "Print a config file resolved, or say what is wrong with it", trpc::ctl::RunCheck},
    Command{"list", "Print a server's methods", trpc::ctl::RunList},
    Command{"describe", "Print the definition of a service, method or type", trpc::ctl::RunDescribe},
    Command{"call", "Call a method, with JSON in and out", trpc::ctl::RunCall},
    Command{"bench", "Load a server, and print its throughput, latency and errors", trpc::ctl::RunBench},
    Command{"tune", "Run your server on each thread model, and say which is best", trpc::ctl::RunTune},
};

void PrintUsage(std::FILE* out) {
  fmt::print(out, "Usage: trpcctl COMMAND [ARGUMENTS]\n\nCommands:\n");
  for (const Command& command : kCommands) fmt::print(out, "  {:<10}{}\n", command.name, command.summary);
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
