#include "trpc/config/logging.h"

#include <spdlog/async_logger.h>
#include <spdlog/details/thread_pool.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/daily_file_sink.h>
#include <spdlog/sinks/hourly_file_sink.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "trpc/config/internal/messages.h"

namespace trpc {
namespace {

using spdlog::sink_ptr;

spdlog::level::level_enum Native(LogLevel level) { return static_cast<spdlog::level::level_enum>(level); }

// Standard output for the levels below `limit`.
class StdoutBelow final : public spdlog::sinks::stdout_sink_mt {
 public:
  explicit StdoutBelow(LogLevel limit) : limit_(Native(limit)) {}
  void log(const spdlog::details::log_msg& message) override {
    if (message.level < limit_) stdout_sink::log(message);
  }

 private:
  const spdlog::level::level_enum limit_;
};

// Hands lines to a thread of its own, which spdlog would otherwise keep in a global.
class AsyncSink final : public spdlog::sinks::sink {
 public:
  AsyncSink(const std::string& name, const std::vector<sink_ptr>& sinks, spdlog::async_overflow_policy policy)
      : pool_(std::make_shared<spdlog::details::thread_pool>(kQueuedLines, 1)),
        logger_(std::make_shared<spdlog::async_logger>(name, sinks.begin(), sinks.end(), pool_, policy)) {
    logger_->set_level(spdlog::level::trace);
    logger_->flush_on(spdlog::level::trace);
  }

  void log(const spdlog::details::log_msg& message) override {
    logger_->log(message.time, message.source, message.level, message.payload);
  }
  // spdlog only queues a flush. Once the thread has taken it, the lines before it have been written.
  void flush() override {
    logger_->flush();
    const auto deadline = std::chrono::steady_clock::now() + kLongestFlush;
    while (pool_->queue_size() > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  void set_pattern(const std::string& pattern) override { logger_->set_pattern(pattern); }
  void set_formatter(std::unique_ptr<spdlog::formatter> formatter) override {
    logger_->set_formatter(std::move(formatter));
  }

 private:
  static constexpr size_t kQueuedLines = 4096;
  static constexpr std::chrono::seconds kLongestFlush{2};

  const std::shared_ptr<spdlog::details::thread_pool> pool_;
  const std::shared_ptr<spdlog::async_logger> logger_;
};

// Throws if the file cannot be opened.
sink_ptr OpenFile(const FileSinkConfig& file) {
  // The sinks that roll by time count the current file too.
  const auto files = static_cast<uint16_t>(std::min<int>(file.reserve_count + 1, std::numeric_limits<uint16_t>::max()));
  if (file.roll_type == FileSinkConfig::Roll::kByDay) {
    return std::make_shared<spdlog::sinks::daily_file_sink_mt>(file.filename, file.rotation_hour, file.rotation_minute,
                                                               /*truncate=*/false, files);
  }
  if (file.roll_type == FileSinkConfig::Roll::kByHour) {
    return std::make_shared<spdlog::sinks::hourly_file_sink_mt>(file.filename, /*truncate=*/false, files);
  }
  return std::make_shared<spdlog::sinks::rotating_file_sink_mt>(file.filename, file.roll_size, file.reserve_count);
}

std::vector<sink_ptr> MakeSinks(const LogConfig& config) {
  std::vector<sink_ptr> sinks;
  const auto add = [&](sink_ptr sink, const std::string& format, bool eol) {
    sink->set_formatter(std::make_unique<spdlog::pattern_formatter>(format.empty() ? config.format : format,
                                                                    spdlog::pattern_time_type::local, eol ? "\n" : ""));
    sinks.push_back(std::move(sink));
  };
  if (config.file) add(OpenFile(*config.file), config.file->format, config.file->eol);
  if (const auto& console = config.console) {
    add(std::make_shared<StdoutBelow>(console->stderr_level), console->format, console->eol);
    add(std::make_shared<spdlog::sinks::stderr_sink_mt>(), console->format, console->eol);
    sinks.back()->set_level(Native(console->stderr_level));
  }
  if (sinks.empty()) add(std::make_shared<spdlog::sinks::stderr_sink_mt>(), "", /*eol=*/true);
  return sinks;
}

}  // namespace

Result<Logger> MakeLogger(const LogConfig& config) {
  std::vector<sink_ptr> sinks;
  try {
    sinks = MakeSinks(config);
  } catch (const spdlog::spdlog_ex& error) {
    return internal::At(
        config.origin,
        Status(StatusCode::kFailedPrecondition, error.what()).WithContext("log " + internal::Quote(config.name)));
  }
  const bool sync = config.mode == LogConfig::Mode::kSync;
  if (!sync) {
    using enum spdlog::async_overflow_policy;
    const auto policy = config.mode == LogConfig::Mode::kAsync ? block : overrun_oldest;
    sinks = {std::make_shared<AsyncSink>(config.name, sinks, policy)};
  }
  auto logger = std::make_shared<spdlog::logger>(config.name, sinks.begin(), sinks.end());
  logger->set_level(Native(config.min_level));
  // A line that stays in a buffer is lost in a crash, which is when it is wanted.
  if (sync) logger->flush_on(spdlog::level::trace);
  return Logger(std::move(logger));
}

}  // namespace trpc
