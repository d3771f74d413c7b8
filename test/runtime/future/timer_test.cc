#include "trpc/runtime/timer.h"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "test/support/every_model.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

class TimerTest : public EveryModel {
 protected:
  // The callbacks of a test call Signal() once, which Await() waits for.
  void Signal() { signal_.SetValue(); }
  void Await() { signalled_.Wait(); }

  Promise<> signal_;
  const Future<> signalled_ = signal_.GetFuture();
  std::unique_ptr<Runtime> runtime_ = StartRuntime();
};
TRPC_ON_EVERY_MODEL(TimerTest);

TEST_P(TimerTest, RunsOnceAsATaskAndNeverEarly) {
  const TimePoint due = After(5ms);
  Timer timer(*runtime_);
  timer.RunAt(due, [&] {
    EXPECT_GE(Clock::now(), due);
    EXPECT_NE(Executor::Current(), nullptr);
    Signal();
  });
  Await();
  EXPECT_FALSE(timer.Cancel());
}

TEST_P(TimerTest, CancelDestroysACallbackThatHasNotRun) {
  const auto captured = std::make_shared<int>();
  RunOn(*runtime_, [&] {
    Timer timer;
    timer.RunAfter(1h, [captured] { ADD_FAILURE() << "ran"; });
    EXPECT_TRUE(timer.Cancel());
    EXPECT_EQ(captured.use_count(), 1);
    EXPECT_FALSE(timer.Cancel());
  });
}

TEST_P(TimerTest, SettingItAgainOrAssigningToItReplacesTheCallback) {
  const auto captured = std::make_shared<int>();
  Timer timer(*runtime_);
  timer.RunEvery(1h, [captured] {});
  timer = Timer(*runtime_);
  EXPECT_EQ(captured.use_count(), 1);
  timer.RunEvery(1h, [captured] {});
  timer.RunAfter(1ms, [&] { Signal(); });
  Await();
  EXPECT_EQ(captured.use_count(), 1);
}

TEST_P(TimerTest, SlowPeriodicRunsNeverOverlapAndMayCancelThemselves) {
  std::atomic<bool> running = false;
  int runs = 0;
  Timer timer(*runtime_);
  timer.RunEvery(100us, [&] {
    EXPECT_FALSE(running.exchange(true));
    SleepFor(1ms);
    running = false;
    if (++runs < 5) return;
    EXPECT_TRUE(timer.Cancel());
    Signal();
  });
  Await();
  EXPECT_FALSE(timer.Cancel());
  EXPECT_EQ(runs, 5);
}

TEST_P(TimerTest, CancelWaitsForARunInProgress) {
  const auto captured = std::make_shared<bool>(false);
  Timer timer(*runtime_);
  timer.RunAfter(0s, [this, captured] {
    Signal();
    SleepFor(5ms);
    *captured = true;
  });
  RunOn(*runtime_, [&] {
    Await();
    timer.Cancel();
    EXPECT_TRUE(*captured);
    EXPECT_EQ(captured.use_count(), 1);
  });
}

TEST_P(TimerTest, CallbackMayDestroyItsTimer) {
  auto timer = std::make_unique<Timer>(*runtime_);
  timer->RunEvery(1ms, [&, text = std::string(100, 'x')] {
    timer.reset();
    EXPECT_EQ(text.back(), 'x');
    Signal();
  });
  Await();
  runtime_.reset();
}

TEST_P(TimerTest, CancelStopsACallbackThatKeepsSettingItsTimer) {
  int runs = 0;
  Timer timer(*runtime_);
  const std::function<void()> again = [&] {
    if (++runs == 3) Signal();
    SleepFor(100us);
    timer.RunAfter(0s, again);
  };
  timer.RunAfter(0s, again);
  Await();
  timer.Cancel();
  EXPECT_FALSE(timer.Cancel());
  EXPECT_GE(runs, 3);
}

TEST_P(TimerTest, CancelSaysTrulyWhetherItWonTheRace) {
  for (int i = 0; i < 300; ++i) {
    bool ran = false;
    Timer timer(*runtime_);
    timer.RunAfter(20us, [&] { ran = true; });
    SleepFor(i * 300ns);
    const bool cancelled = timer.Cancel();
    EXPECT_NE(cancelled, ran);
  }
}

TEST_P(TimerTest, ExceptionIsLoggedAndThePeriodGoesOn) {
  testing::internal::CaptureStderr();
  int runs = 0;
  Timer timer(*runtime_);
  timer.RunEvery(1ms, [&] {
    if (++runs == 1) throw std::runtime_error("first tick");
    if (runs == 2) Signal();
  });
  Await();
  timer.Cancel();
  EXPECT_NE(testing::internal::GetCapturedStderr().find("first tick"), std::string::npos);
}

TEST_P(TimerTest, OutlivesItsRuntime) {
  Timer ticking(*runtime_);
  Timer waiting(*runtime_);
  ticking.RunEvery(50us, [this, runs = 0]() mutable {
    if (++runs == 1) Signal();
  });
  waiting.RunAfter(1h, [] {});
  Await();
  runtime_.reset();
  EXPECT_TRUE(waiting.Cancel());
  waiting.RunAfter(0s, [] { ADD_FAILURE() << "ran without a runtime"; });
}

}  // namespace
}  // namespace trpc::test
