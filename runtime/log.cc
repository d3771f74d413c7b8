#include "trpc/runtime/log.h"

#include <absl/strings/ascii.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <string>

#include "trpc/runtime/trace_id.h"

namespace trpc {

Logger::Logger()
    : logger_(std::make_shared<spdlog::logger>("trpc", std::make_shared<spdlog::sinks::stderr_sink_mt>())) {}

void Logger::Flush() const { logger_->flush(); }

void Logger::Write(LogLevel level, fmt::string_view format, fmt::format_args args) const {
  const auto native_level = static_cast<spdlog::level::level_enum>(level);
  if (!logger_->should_log(native_level)) return;
  std::string line;
  if (const TraceId trace = CurrentTraceId()) line = fmt::format("trace_id={} ", trace.ToString());
  for (const char c : fmt::vformat(format, args)) {
    if (absl::ascii_iscntrl(c)) {
      line += fmt::format("\\x{:02x}", c);
    } else {
      line += c;
    }
  }
  logger_->log(native_level, spdlog::string_view_t(line));
}

}  // namespace trpc
