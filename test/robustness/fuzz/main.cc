// fuzzer --target=NAME CORPUS_FOLDER [LIBFUZZER_FLAGS], which first writes the target's seeds to the folder.

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>

#include "test/robustness/fuzz/target.h"
#include "trpc/runtime/check.h"

namespace trpc::test {
namespace {

// Never destroyed, since libFuzzer exits at any moment.
FuzzTarget* target = nullptr;

std::unique_ptr<FuzzTarget> NewTarget(std::string_view name) {
  if (name == "body") return NewBodyTarget();
  if (name == "config") return NewConfigTarget();
  if (name == "text") return NewTextTarget();
  return NewWireTarget(name);
}

void Start(std::span<char*> args) {
  constexpr std::string_view kFlag = "--target=";
  TRPC_CHECK(args.size() > 2 && std::string_view(args[1]).starts_with(kFlag),
             "give --target=NAME and a folder or file");
  target = NewTarget(args[1] + kFlag.size()).release();
  if (!std::filesystem::is_directory(args[2])) return;
  int count = 0;
  for (const std::string& seed : target->Seeds()) std::ofstream(fmt::format("{}/seed-{}", args[2], ++count)) << seed;
}

}  // namespace
}  // namespace trpc::test

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  trpc::test::Start({*argv, static_cast<size_t>(*argc)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) trpc::test::target->Run({reinterpret_cast<const char*>(data), size});
  return 0;
}
