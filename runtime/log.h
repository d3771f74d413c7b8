#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

namespace spdlog {
class logger;  // NOLINT(readability-identifier-naming): spdlog's name.
}  // namespace spdlog

namespace trpc {

enum class LogLevel : uint8_t { kTrace, kDebug, kInfo, kWarning, kError, kCritical };

// A copyable handle to an spdlog logger. Control characters in a message are escaped, so that text from a peer
// cannot forge a line. A message starts with "trace_id=..." if the running task has a CurrentTraceId().
class Logger {
 public:
  // Writes to standard error, from kInfo up.
  Logger();
  explicit Logger(std::shared_ptr<spdlog::logger> logger) : logger_(std::move(logger)) {}

  template <typename... Args>
  void Debug(fmt::format_string<Args...> format, Args&&... args) const {
    Write(LogLevel::kDebug, format, fmt::make_format_args(args...));
  }
  template <typename... Args>
  void Info(fmt::format_string<Args...> format, Args&&... args) const {
    Write(LogLevel::kInfo, format, fmt::make_format_args(args...));
  }
  template <typename... Args>
  void Warning(fmt::format_string<Args...> format, Args&&... args) const {
    Write(LogLevel::kWarning, format, fmt::make_format_args(args...));
  }
  template <typename... Args>
  void Error(fmt::format_string<Args...> format, Args&&... args) const {
    Write(LogLevel::kError, format, fmt::make_format_args(args...));
  }

  void Flush() const;
  spdlog::logger& native() const { return *logger_; }

 private:
  void Write(LogLevel level, fmt::string_view format, fmt::format_args args) const;

  std::shared_ptr<spdlog::logger> logger_;
};

}  // namespace trpc
