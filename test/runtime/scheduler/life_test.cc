// A runtime that idles, stalls and stops, and what it logs.

#include <gtest/gtest.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "test/runtime/scheduler/layouts.h"
#include "test/support/every_model.h"
#include "test/support/patience.h"
#include "trpc/runtime/internal/worker.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/latch.h"
#include "trpc/runtime/sync/semaphore.h"
#include "trpc/runtime/this_task.h"
#include "trpc/runtime/timer.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

class Log {
 public:
  RuntimeOptions Options(Duration stall_time = 50ms) const {
    return {.name = "watched", .logger = Logger(std::make_shared<spdlog::logger>("", sink_)), .stall_time = stall_time};
  }
  ptrdiff_t Count(std::string_view text) const {
    return std::ranges::count_if(sink_->last_formatted(),
                                 [text](const std::string& line) { return line.find(text) != std::string::npos; });
  }
  [[nodiscard]] bool Shows(std::string_view text, ptrdiff_t times = 1) const {
    return Eventually([&] { return Count(text) >= times; });
  }
  std::string Text() const { return testing::PrintToString(sink_->last_formatted()); }

 private:
  std::shared_ptr<spdlog::sinks::ringbuffer_sink_mt> sink_ = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(1000);
};

// As the server does with a call's method.
void Label(const char* label) { internal::Worker::Current()->fibers().set_label(label); }

[[gnu::noinline]] void PassThroughMutex(std::mutex& mutex, Latch& passed) {
  const std::lock_guard lock(mutex);
  passed.count_down();
}

[[gnu::noinline]] void SleepOneSecond() { EXPECT_EQ(usleep(1'000'000), 0) << "the sleep was cut short"; }

class LogTest : public EveryModel {};
TRPC_ON_EVERY_MODEL(LogTest);

TEST_P(LogTest, NamesEveryWorkerThatIsStuckOnAMutex) {
  const Log log;
  std::mutex mutex;
  Latch passed(2);
  const std::unique_ptr<Runtime> runtime = StartRuntime(2, log.Options(200ms));
  const std::lock_guard lock(mutex);
  for (size_t thread = 0; thread < 2; ++thread) {
    PostTo(runtime->thread(thread), [&] {
      Label("/test.Stuck/Lock");
      Yield();  // The label follows the task.
      PassThroughMutex(mutex, passed);
    });
  }
  EXPECT_TRUE(log.Shows("of thread model watched has been stuck in /test.Stuck/Lock", 2)) << log.Text();
  EXPECT_TRUE(log.Shows("PassThroughMutex", 2)) << log.Text();
}

TEST_P(LogTest, HasExceptionsThatNobodyCollects) {
  const Log log;
  const std::unique_ptr<Runtime> runtime = StartRuntime(1, log.Options(0s));
  RunOn(*runtime, [] { Spawn([] { throw std::runtime_error("from a detached task"); }); });
  Timer timer(*runtime);
  timer.RunAfter(0s, [] { throw std::runtime_error("from a timer"); });
  EXPECT_TRUE(log.Shows("from a detached task"));
  EXPECT_TRUE(log.Shows("from a timer"));
}

TEST(WatchdogTest, NamesASleepingWorkerOnceAndLetsItSleep) {
  const Log log;
  RunOn(*StartRuntime(ModelKind::kFiberV2, 1, log.Options()), [&] {
    Label("/test.Stuck/Sleep");
    for (const TimePoint end = After(kPatience); log.Count("/test.Stuck/Sleep") == 0 && !HasPassed(end);) {
      SleepOneSecond();
    }
  });
  EXPECT_EQ(log.Count("stuck in /test.Stuck/Sleep"), 1) << log.Text();
  EXPECT_GE(log.Count("SleepOneSecond"), 1) << log.Text();
}

TEST(WatchdogTest, SaysNothingOfATaskThatWaitsOrYields) {
  const Log log;
  RunOn(*StartRuntime(ModelKind::kFiberV2, 2, log.Options(500ms)), [] {
    Future<> sleeper = Spawn([] { SleepFor(1s); });
    while (!sleeper.ready()) Yield();
  });
  EXPECT_EQ(log.Count("stuck"), 0) << log.Text();
}

// How often the threads that runtimes have named have gone to sleep.
uint64_t SleepsOfRuntimeThreads() {
  constexpr std::string_view kKey = "voluntary_ctxt_switches:";
  std::string own_name;
  std::getline(std::ifstream("/proc/self/status"), own_name);
  uint64_t sleeps = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(thread.path() / "status");
    std::string line;
    if (std::getline(status, line) && line == own_name) continue;
    while (std::getline(status, line)) {
      if (line.starts_with(kKey)) sleeps += std::stoull(line.substr(kKey.size()));
    }
  }
  return sleeps;
}

// All models at once, since going dormant takes seconds.
TEST(IdleTest, DormantRuntimesNeverWakeUntilThereIsWork) {
  const Log log;
  std::vector<std::unique_ptr<Runtime>> runtimes;
  runtimes.push_back(StartOnTwoNodes(16, 16));
  for (const ModelKind kind : kEveryModel) runtimes.push_back(StartRuntime(kind, 2, log.Options()));
  const auto work = [&] {
    for (const auto& runtime : runtimes) RunOn(*runtime, [] { Spawn([] { SleepFor(1ms); }).Get(); });
  };
  work();

  constexpr auto kLongerThanAnyPeriod = 1500ms;
  uint64_t sleeps = 0;
  TimePoint quiet_since = Clock::now();
  for (const TimePoint end = After(2 * kPatience); !HasPassed(quiet_since + kLongerThanAnyPeriod); SleepFor(100ms)) {
    ASSERT_FALSE(HasPassed(end)) << "the threads keep waking";
    if (const uint64_t now = SleepsOfRuntimeThreads(); std::exchange(sleeps, now) != now) quiet_since = Clock::now();
  }
  EXPECT_GT(sleeps, 0U);

  work();
  RunOn(*runtimes.back(), [&] {
    Label("/test.Stuck/AfterDormancy");
    EXPECT_TRUE(log.Shows("stuck in /test.Stuck/AfterDormancy"));
  });
}

class StopTest : public EveryModel {};
TRPC_ON_EVERY_MODEL(StopTest);

TEST_P(StopTest, WaitsForQueuedAndParkedTasksAndTheirChildren) {
  constexpr int kEach = 100;
  std::atomic<int> ended = 0;
  Event release;
  std::unique_ptr<Runtime> runtime = StartRuntime();
  for (int task = 0; task < kEach; ++task) {
    PostTo(*runtime, [&] { ++ended; });
    PostTo(*runtime, [&] {
      release.Wait();
      SleepFor(1ms);
      Spawn([&] { ++ended; });
    });
  }
  EXPECT_FALSE(runtime->WaitUntilIdle(After(5ms)));
  EXPECT_FALSE(runtime->Drain(After(5ms)));
  const std::jthread outsider([&] {
    SleepFor(20ms);
    release.Set();
  });
  runtime.reset();
  EXPECT_EQ(ended, 2 * kEach);
}

TEST_P(StopTest, MayFollowAWakeFromAnotherRuntimeAtOnce) {
  const std::unique_ptr<Runtime> other = StartRuntime(1);
  for (int round = 0; round < 20; ++round) {
    bool ended = false;
    PostTo(*StartRuntime(), [&] {
      RunOn(*other, [] {});
      ended = true;
    });
    ASSERT_TRUE(ended);
  }
}

TEST_P(StopTest, IsNotHeldUpByTimersThatAreNeverIdle) {
  Latch ran(2);
  std::unique_ptr<Runtime> runtime = StartRuntime();
  std::vector<Timer> timers;
  for (const Duration run : {17ms, 29ms}) {
    timers.emplace_back(*runtime).RunEvery(1ns, [&ran, run, first = true]() mutable {
      if (std::exchange(first, false)) ran.count_down();
      SleepFor(run);
    });
  }
  ran.wait();
  EXPECT_TRUE(runtime->Drain(After(kPatience)));
  runtime.reset();
  for (Timer& timer : timers) EXPECT_TRUE(timer.Cancel());
}

TEST_P(StopTest, StillFiresTheTimersThatATaskWaitsFor) {
  Semaphore tokens(0);
  int taken = 0;
  std::unique_ptr<Runtime> runtime = StartRuntime();
  Timer refill(*runtime);
  refill.RunEvery(1ms, [&] { tokens.release(); });
  PostTo(*runtime, [&] {
    for (; taken < 20; ++taken) tokens.acquire();
  });
  runtime.reset();
  EXPECT_EQ(taken, 20);
}

TEST_P(StopTest, LetsARunThatBeginsAsItStopsWakeFromASleep) {
  for (int round = 0; round < 40; ++round) {
    int depth = 0;
    std::unique_ptr<Runtime> runtime = StartRuntime(1);
    ASSERT_TRUE(runtime->WaitUntilIdle(kNever));
    Timer timer(*runtime);
    timer.RunAfter(round * 1us, [&] {
      ++depth;
      SleepFor(100us);
      --depth;
    });
    SleepFor(1us);
    runtime.reset();
    ASSERT_EQ(depth, 0);
  }
}

TEST(StopDeathTest, FromItsOwnThreadIsRefused) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto stop_from_inside = [] {
    std::unique_ptr<Runtime> runtime = StartRuntime(ModelKind::kFiberV2);
    RunOn(*runtime, [&] { runtime->WaitUntilIdle(kNever); });
  };
  EXPECT_DEATH(stop_from_inside(), "from one of its own threads");
}

}  // namespace
}  // namespace trpc::test
