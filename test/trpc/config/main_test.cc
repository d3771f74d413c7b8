#include "trpc/main.h"

#include <gflags/gflags.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <latch>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <tuple>
#include <vector>

#include "test/support/program.h"
#include "test/trpc/config/folder.h"
#include "trpc/runtime/spawn.h"

DEFINE_int32(own_flag, 0, "A flag of the application's.");

namespace trpc {
namespace {

using testing::ExitedWithCode;

// Main takes over a process's flags and signals, so each of these runs in a new one.
class MainDeathTest : public testing::Test {
 protected:
  MainDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  [[noreturn]] static void RunMain(std::vector<std::string> args, const std::function<Status(App&)>& setup) {
    args.insert(args.begin(), "server");
    std::vector<char*> argv(args.size() + 1);
    for (size_t i = 0; i < args.size(); ++i) argv[i] = args[i].data();
    std::quick_exit(Main(static_cast<int>(args.size()), argv.data(), setup));
  }

  // The file is a pipe, so that a process that exits leaves nothing behind.
  static std::string ConfigFlag(std::string_view yaml) {
    std::array<int, 2> ends{};
    TRPC_CHECK(pipe(ends.data()) == 0 && write(ends[1], yaml.data(), yaml.size()) > 0, "no pipe");
    close(ends[1]);
    return "--config=/dev/fd/" + std::to_string(ends[0]);
  }

  static Status Succeed(App& /*app*/) { return {}; }

  // Starts a task that never ends, and that sends `on_stop` (0 for none) when the drain begins.
  static Status StickAndStop(App& app, int on_stop) {
    static std::latch started(1);
    std::ignore = Spawn(*app.runtime(), [&app, on_stop] {
      const std::stop_callback callback(app.stopping(), [on_stop] { kill(getpid(), on_stop); });
      started.count_down();
      while (true) pause();
    });
    started.wait();
    kill(getpid(), SIGTERM);
    return {};
  }
};

TEST_F(MainDeathTest, ParsesOwnFlagsAndStopsOnEitherSignal) {
  for (const int signal : {SIGTERM, SIGINT}) {
    const auto setup = [signal](App& app) {
      app.logger().Info("own flag {}", FLAGS_own_flag);
      kill(getpid(), signal);
      return Status();
    };
    EXPECT_EXIT(RunMain({"--own_flag=7"}, setup), ExitedWithCode(0), "own flag 7");
  }
}

TEST_F(MainDeathTest, ErrorsExitWithOne) {
  const auto fail = [](App&) { return Status(StatusCode::kInternal, "no database"); };
  const auto raise = [](App&) -> Status { throw std::runtime_error("no cache"); };
  EXPECT_EXIT(RunMain({}, fail), ExitedWithCode(1), "server: no database");
  EXPECT_EXIT(RunMain({}, raise), ExitedWithCode(1), "no cache");
  EXPECT_EXIT(RunMain({"a.yaml"}, Succeed), ExitedWithCode(1), "write --config=FILE");
  EXPECT_EXIT(RunMain({"--config="}, Succeed), ExitedWithCode(1), "No such file");
  EXPECT_EXIT(RunMain({ConfigFlag("\nserver: {ap: a}")}, Succeed), ExitedWithCode(1), ":2: unknown key \"ap\"");
  EXPECT_EXIT(RunMain({ConfigFlag("server: {service: [{name: a}]}")}, Succeed), ExitedWithCode(1),
              ":1: server.service");
}

TEST_F(MainDeathTest, CheckingTheConfigRunsNoSetup) {
  EXPECT_EXIT(RunMain({"--check_config"}, [](App&) -> Status { std::abort(); }), ExitedWithCode(0), "");
}

TEST_F(MainDeathTest, TaskThatNeverEndsIsLoggedAndAbandoned) {
  EXPECT_EXIT(RunMain({ConfigFlag("server: {stop_max_wait_time: 1}")}, [](App& app) { return StickAndStop(app, 0); }),
              ExitedWithCode(0), "did not end");
}

TEST_F(MainDeathTest, SecondSignalEndsTheWait) {
  EXPECT_EXIT(RunMain({ConfigFlag("server: {stop_max_wait_time: 3600000}")},
                      [](App& app) { return StickAndStop(app, SIGINT); }),
              ExitedWithCode(0), "second signal");
}

TEST(Trpcctl, CheckPrintsTheConfigOrItsError) {
  const Folder folder;
  Program good({TRPCCTL_PROGRAM, "check", folder.Write("good.yaml", "server: {app: shop}")});
  EXPECT_EQ(good.WaitFor("  app: "), "shop");
  EXPECT_EQ(good.WaitFor("# Placement of thread model "), "\"default\":");
  EXPECT_EQ(good.Wait(), 0);
  Program bad({TRPCCTL_PROGRAM, "check", folder.Write("bad.yaml", "server:\n  ap: shop")});
  EXPECT_EQ(bad.WaitFor("bad.yaml:"), R"(2: unknown key "ap" in server; did you mean "app"?)");
  EXPECT_EQ(bad.Wait(), 1);
}

TEST(Trpcctl, WrongUsageExitsWithTwo) {
  EXPECT_EQ(Program({TRPCCTL_PROGRAM, "--help"}).Wait(), 0);
  EXPECT_EQ(Program({TRPCCTL_PROGRAM}).Wait(), 2);
  EXPECT_EQ(Program({TRPCCTL_PROGRAM, "chekc"}).Wait(), 2);
  EXPECT_EQ(Program({TRPCCTL_PROGRAM, "check"}).Wait(), 2);
}

}  // namespace
}  // namespace trpc
