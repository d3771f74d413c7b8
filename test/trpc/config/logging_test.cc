#include "trpc/config/logging.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <iterator>
#include <string>

#include "test/trpc/config/folder.h"

namespace trpc {
namespace {

TEST(Logging, WritesToStandardErrorByDefault) {
  const Logger logger = *MakeLogger({.format = "%l %v"});
  testing::internal::CaptureStderr();
  logger.Debug("hidden");
  logger.Info("shown");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "info shown\n");
}

TEST(Logging, ConsoleSplitsItsLinesByLevel) {
  const Logger logger = *MakeLogger({.console = ConsoleSinkConfig{.format = "<%v>", .eol = false}});
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  logger.Warning("low");
  logger.Error("high");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "<high>");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "<low>");
}

TEST(Logging, EveryModeHasWrittenItsLinesAfterAFlush) {
  using enum LogConfig::Mode;
  for (const LogConfig::Mode mode : {kSync, kAsync, kAsyncMayDrop}) {
    const Folder folder;
    const std::string path = folder.path() + "/new/a.log";
    const Logger logger = *MakeLogger({.format = "%v", .mode = mode, .file = FileSinkConfig{.filename = path}});
    std::string expected;
    for (int i = 0; i < 100; ++i) {
      logger.Info("{}", i);
      expected += std::to_string(i) + "\n";
    }
    logger.Flush();
    EXPECT_EQ(ReadFile(path), expected);
  }
}

TEST(Logging, RollingBySizeKeepsTheNewestFiles) {
  const Folder folder;
  const FileSinkConfig file{.filename = folder.path() + "/a.log", .roll_size = 10, .reserve_count = 2};
  const Logger logger = *MakeLogger({.format = "%v", .file = file});
  for (int i = 0; i < 5; ++i) logger.Info("line {}", i);
  EXPECT_EQ(ReadFile(file.filename), "line 4\n");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 3);
}

TEST(Logging, FilesThatRollByTimeAreNamedForIt) {
  for (const auto roll : {FileSinkConfig::Roll::kByDay, FileSinkConfig::Roll::kByHour}) {
    const Folder folder;
    const FileSinkConfig file{.filename = folder.path() + "/a.log", .roll_type = roll};
    MakeLogger({.format = "%v", .file = file})->Info("line");
    std::string written;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
      EXPECT_TRUE(entry.path().filename().string().starts_with("a_2")) << entry.path();
      written += ReadFile(entry.path());
    }
    EXPECT_EQ(written, "line\n");
  }
}

TEST(Logging, UnwritableFileIsAnError) {
  const Folder folder;
  const std::string path = folder.Write("plain", "") + "/a.log";
  const Result<Logger> logger = MakeLogger({.file = FileSinkConfig{.filename = path}, .origin = "a.yaml:4"});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a.yaml:4: log \"default\": ", std::string(logger.status().message()));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, path, std::string(logger.status().message()));
}

}  // namespace
}  // namespace trpc
