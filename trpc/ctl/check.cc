#include "trpc/ctl/commands.h"

#include <fmt/core.h>

#include <cstdio>
#include <string>

#include "trpc/config/config.h"
#include "trpc/config/describe.h"

namespace trpc::ctl {
namespace {

constexpr const char* kUsage = R"(Usage: trpcctl check FILE
       trpcctl check --keys

Prints the config with its defaults filled in, and where each thread would run on this machine.
Exits 0, or names the file, line and cause and exits 1. --keys prints the reference of all keys.

A program that registers thread models or protocols checks its own file: PROGRAM --config=FILE --check_config
)";

Result<std::string> Check(const std::string& path) {
  const Result<Config> config = LoadConfig(path);
  if (!config.ok()) return config.status();
  return DescribeConfig(*config);
}

}  // namespace

int RunCheck(std::span<char*> args) {
  const std::string argument = args.size() == 1 ? args[0] : "-";
  if (argument == "--help" || argument == "-h") {
    std::fputs(kUsage, stdout);
    return 0;
  }
  if (argument != "--keys" && argument.starts_with('-')) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  const Result<std::string> text = argument == "--keys" ? DescribeKeys() : Check(argument);
  if (!text.ok()) {
    fmt::print(stderr, "{}\n", text.status().message());
    return 1;
  }
  std::fputs(text->c_str(), stdout);
  return 0;
}

}  // namespace trpc::ctl
