#include <algorithm>
#include <utility>
#include <vector>

#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/schema.h"

namespace trpc::internal {
namespace {

Keys::Choices<LogLevel> Levels() {
  using enum LogLevel;
  return {{"0", kTrace},   {"1", kDebug},      {"2", kInfo},      {"3", kWarning},
          {"4", kError},   {"5", kCritical},   {"trace", kTrace}, {"debug", kDebug},
          {"info", kInfo}, {"warn", kWarning}, {"error", kError}, {"critical", kCritical}};
}

void DeclareLineFormat(Keys& keys, std::string& format, bool& eol) {
  keys.Add("format", format, "An spdlog pattern for this sink.").Automatic("the logger's");
  keys.Add("eol", eol, "Whether a newline follows each message.");
}

void DeclareConsole(Keys& keys, ConsoleSinkConfig& sink) {
  DeclareLineFormat(keys, sink.format, sink.eol);
  keys.AddChoice("stderr_level", sink.stderr_level, Levels(),
                 "From this level up, lines go to standard error instead.");
}

void DeclareFile(Keys& keys, FileSinkConfig& sink) {
  using enum FileSinkConfig::Roll;
  keys.Add("filename", sink.filename, "Its folders are made if need be.").Check([&sink] {
    return sink.filename.empty() ? Invalid("is empty") : Status();
  });
  DeclareLineFormat(keys, sink.format, sink.eol);
  keys.AddChoice("roll_type", sink.roll_type, {{"by_size", kBySize}, {"by_day", kByDay}, {"by_hour", kByHour}},
                 "When a new file begins. By day or hour, the date is part of the file's name.");
  keys.Add("roll_size", sink.roll_size, Range{.min = 1}, "For `by_size`: the most bytes in a file.");
  keys.Add("reserve_count", sink.reserve_count, "How many older files are kept.");
  keys.Add("rotation_hour", sink.rotation_hour, Range{0, 23}, "For `by_day`: the local hour at which a file begins.");
  keys.Add("rotation_minute", sink.rotation_minute, Range{0, 59}, "For `by_day`: the minute of that hour.");
  keys.Ignore({"hour_interval", "remove_timeout_file_switch"});
}

void DeclareLog(Keys& keys, LogConfig& log, Names& names) {
  using enum LogConfig::Mode;
  keys.KeepOrigin(log.origin);
  keys.Add("name", log.name, "The framework writes to the entry named `default`, or else to the first.").Check([&] {
    return ClaimName(log.name, names);
  });
  keys.AddChoice("min_level", log.min_level, Levels(), "The lowest level that is written, by number or name.");
  keys.Add("format", log.format, "An spdlog pattern.");
  keys.AddChoice("mode", log.mode, {{"1", kSync}, {"2", kAsync}, {"3", kAsyncMayDrop}},
                 "1 writes at once. 2 and 3 queue lines for a thread; if the queue is full, 2 waits and 3 drops the "
                 "oldest.");
  keys.AddSection("sinks", [&log](Keys& sinks) {
    sinks.CallOthers("sink");
    sinks.AddSection("stdout", log.console, DeclareConsole);
    sinks.AddSection("local_file", log.file, DeclareFile);
  });
  keys.Refuse("raw_sinks", "remote log sinks");
}

}  // namespace

void DeclareLogs(Keys& keys, Config& config) {
  auto& logs = keys.Local(config.other_logs);
  logs.insert(logs.begin(), config.log);
  keys.AddSections("default", logs,
                   [&names = keys.Local<Names>()](Keys& entry, LogConfig& log) { DeclareLog(entry, log, names); })
      .OnRead([&config, &logs] {
        if (logs.empty()) return Status();
        auto own = std::ranges::find(logs, LogConfig().name, &LogConfig::name);
        if (own == logs.end()) own = logs.begin();
        config.log = std::move(*own);
        logs.erase(own);
        config.other_logs = std::move(logs);
        return Status();
      });
}

}  // namespace trpc::internal
