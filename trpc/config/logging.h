#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "trpc/runtime/log.h"
#include "trpc/runtime/result.h"

namespace trpc {

// `sinks.stdout`.
struct ConsoleSinkConfig {
  // Empty for the logger's.
  std::string format{};
  bool eol = true;
  // Lines from this level up go to standard error instead.
  LogLevel stderr_level = LogLevel::kError;
};

// `sinks.local_file`.
struct FileSinkConfig {
  enum class Roll : uint8_t { kBySize, kByDay, kByHour };

  std::string filename = "trpc.log";
  // Empty for the logger's.
  std::string format{};
  bool eol = true;
  Roll roll_type = Roll::kBySize;
  size_t roll_size = 10'000'000;
  uint16_t reserve_count = 9;
  uint8_t rotation_hour = 0;
  uint8_t rotation_minute = 0;
};

// An entry of `plugins.log.default`. With no sink it writes to standard error.
struct LogConfig {
  enum class Mode : uint8_t { kSync, kAsync, kAsyncMayDrop };

  std::string name = "default";
  LogLevel min_level = LogLevel::kInfo;
  // An spdlog pattern.
  std::string format = "[%Y-%m-%d %H:%M:%S.%e] [%l] %v";
  Mode mode = Mode::kSync;
  std::optional<ConsoleSinkConfig> console{};
  std::optional<FileSinkConfig> file{};
  // "file:line", for messages. Empty if the entry is not from a file.
  std::string origin{};
};

// Fails if the file cannot be written. An asynchronous logger owns its thread, which ends with the last copy.
Result<Logger> MakeLogger(const LogConfig& config);

}  // namespace trpc
