#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "trpc/codec/codec.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

// The flags of `trpcctl bench`, whose help text describes them.
struct BenchOptions {
  std::string target{};
  std::shared_ptr<const Protocol> protocol{};
  std::string method{};
  uint32_t connections = 0;
  // On each connection.
  uint32_t in_flight = 0;
  // The serialized message that every call sends.
  Buffer body{};
  Duration duration{};
  Duration timeout{};
  // Calls a second in all, or 0 to follow each reply with a new call.
  uint32_t rate = 0;
  uint32_t threads = 0;
  Duration spin{};
  bool json = false;
};

Result<BenchOptions> ParseBenchOptions(std::span<char*> args);
std::string BenchUsage();

}  // namespace trpc::internal
