// Who runs a task, and when.

#include <gtest/gtest.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <ctime>
#include <functional>
#include <thread>
#include <vector>

#include "test/runtime/scheduler/layouts.h"
#include "test/support/confined.h"
#include "test/support/every_model.h"
#include "test/support/patience.h"
#include "trpc/runtime/internal/group.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/latch.h"
#include "trpc/runtime/sync/semaphore.h"
#include "trpc/runtime/this_task.h"
#include "trpc/runtime/timer.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

// Input that arrives through a runtime's poller. It must outlive the runtime.
class Doorbell final : internal::IoHandler {
 public:
  void Install(Runtime& runtime) {
    internal::Group& group = *runtime.polling_groups().front();
    internal::IoSlot& slot = internal::IoSlot::Open(group, *this);
    EXPECT_TRUE(group.poller()->Watch(descriptor_.get(), slot).ok());
    slot.Queue(internal::Lane::kInput);
  }
  void Ring() { eventfd_write(descriptor_.get(), 1); }
  const Event& heard() const { return heard_; }

 private:
  void OnEvents(uint32_t events) override {
    if ((events & internal::kReadable) != 0) heard_.Set();
  }

  const internal::Descriptor descriptor_{eventfd(0, EFD_CLOEXEC)};
  Event heard_;
};

class FairnessTest : public EveryModel {};
TRPC_ON_EVERY_MODEL(FairnessTest);

TEST_P(FairnessTest, OneWorkerRunsAHundredThousandChildrenAndItsTimers) {
  RunOn(*StartRuntime(1), [] {
    constexpr int kChildren = 100'000;
    int ticks = 0;
    Timer timer;
    timer.RunEvery(1ms, [&] { ++ticks; });
    // Once, unless the machine keeps the IO thread from running for as long as all the children take.
    for (const TimePoint end = After(kPatience); ticks == 0 && !HasPassed(end);) {
      int ran = 0;
      std::vector<Future<>> children;
      children.reserve(kChildren);
      for (int child = 0; child < kChildren; ++child) children.push_back(Spawn([&] { ++ran; }));
      while (!children.empty()) {
        std::move(children.back()).Get();
        children.pop_back();
      }
      EXPECT_EQ(ran, kChildren);
    }
    EXPECT_GT(ticks, 0);
  });
}

TEST_P(FairnessTest, TwoTasksThatWakeEachOtherStarveNothing) {
  std::array<Semaphore, 2> turns{Semaphore(1), Semaphore(0)};
  std::atomic<bool> stop = false;
  std::atomic<int> passes = 0;
  Doorbell doorbell;
  Event slept;
  const std::unique_ptr<Runtime> runtime = StartRuntime(1);
  doorbell.Install(*runtime);
  for (size_t side = 0; side < 2; ++side) {
    PostTo(*runtime, [&, side] {
      for (bool last = false; !last; ++passes) {
        turns.at(side).acquire();
        last = stop;
        turns.at(1 - side).release();
      }
    });
  }
  EXPECT_TRUE(Eventually([&] { return passes > 1000; }));
  doorbell.Ring();
  PostTo(runtime->thread(0), [&] {
    SleepFor(1ms);
    slept.Set();
  });
  EXPECT_TRUE(doorbell.heard().WaitFor(kPatience));
  EXPECT_TRUE(slept.WaitFor(kPatience));
  stop = true;
}

Duration CpuTime(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// What the other threads spend on tasks that arrive one at a time.
Duration CostOfLightLoad(Runtime& runtime) {
  const auto spent = [] { return CpuTime(CLOCK_PROCESS_CPUTIME_ID) - CpuTime(CLOCK_THREAD_CPUTIME_ID); };
  const Duration before = spent();
  for (int call = 0; call < 32; ++call) {
    RunOn(runtime, [] { Spawn([] {}).Get(); });
    SleepFor(200us);
  }
  return spent() - before;
}

TEST_P(FairnessTest, ThirtyTwoWorkersUnderALightLoadCostUnderTwiceWhatFourDo) {
  if (internal::kSanitized) GTEST_SKIP() << "sanitizers add a cost per thread";
  // The workers inherit one CPU, since what a wake-up costs on another depends on what else that one is doing.
  const ConfinedTo one(CpuList{sched_getcpu()});
  const std::unique_ptr<Runtime> few = StartRuntime(4);
  const std::unique_ptr<Runtime> many = StartRuntime(32);
  // The machine's other work only ever adds to a round's cost, so each side's is that of its cheapest round.
  Duration with_few = Duration::max();
  Duration with_many = Duration::max();
  for (int round = 0; round < 20 || (round < 1000 && with_many >= 2 * with_few); ++round) {
    with_few = std::min(with_few, CostOfLightLoad(*few));
    with_many = std::min(with_many, CostOfLightLoad(*many));
  }
  RecordProperty("ratio", testing::PrintToString(1.0 * with_many / with_few));
  EXPECT_LT(with_many, 2 * with_few);
}

// Each keeps its thread until the condition holds, and says whether it did.
using Stall = bool (*)(const std::function<bool()>& condition);

bool Block(const std::function<bool()>& condition) { return Eventually(condition); }

bool Compute(const std::function<bool()>& condition) {
  for (const TimePoint end = After(kPatience); !condition();) {
    if (HasPassed(end)) return false;
  }
  return true;
}

class TakeoverTest : public EveryModel {};
INSTANTIATE_TEST_SUITE_P(, TakeoverTest,
                         testing::Values(ModelKind::kFiberV1, ModelKind::kFiberV2, ModelKind::kSeparate,
                                         ModelKind::kSeparateSteal, ModelKind::kActor),
                         testing::PrintToStringParamName());

TEST_P(TakeoverTest, ChildrenTimersInputAndNewTasksGoOnBehindASlowTask) {
  for (const Stall stall : {Compute, Block}) {
    Doorbell doorbell;
    Event stalling;
    Latch proceeded(4);
    const std::unique_ptr<Runtime> runtime = StartRuntime();
    doorbell.Install(*runtime);
    PostTo(*runtime, [&] {
      Spawn([&] {
        Spawn([&] { proceeded.count_down(); });
        proceeded.count_down();
      });
      Timer timer;
      timer.RunAfter(1ms, [&] { proceeded.count_down(); });
      stalling.Set();
      EXPECT_TRUE(stall([&] { return proceeded.try_wait() && doorbell.heard().IsSet(); }));
    });
    stalling.Wait();
    doorbell.Ring();
    PostTo(*runtime, [&] { proceeded.count_down(); });
  }
}

TEST_P(TakeoverTest, ABatchOfSlowTasksSpreadsOverEveryWorker) {
  constexpr int kWorkers = 6;
  const std::unique_ptr<Runtime> runtime = StartRuntime(kWorkers);
  for (int round = 0; round < 20; ++round) {
    Latch running(kWorkers);
    PostTo(*runtime, [&] {
      for (int task = 0; task < kWorkers; ++task) {
        Spawn([&] {
          running.count_down();
          EXPECT_TRUE(Block([&] { return running.try_wait(); }));
        });
      }
    });
    ASSERT_TRUE(runtime->WaitUntilIdle(kNever) && !HasFailure());
  }
}

TEST_P(TakeoverTest, AWorkerThatNeverRunsDryTakesOverToo) {
  Event busy;
  Event child_ran;
  Event over;
  RunOn(*StartRuntime(), [&] {
    Spawn([&] {
      busy.Set();
      while (!over.IsSet()) Yield();
    });
    EXPECT_TRUE(Block([&] { return busy.IsSet(); }));
    Spawn([&] { child_ran.Set(); });
    EXPECT_TRUE(Block([&] { return child_ran.IsSet(); }));
    over.Set();
  });
}

class StickinessTest : public EveryModel {};
INSTANTIATE_TEST_SUITE_P(, StickinessTest,
                         testing::Values(ModelKind::kMerge, ModelKind::kSeparate, ModelKind::kSeparateSteal),
                         testing::PrintToStringParamName());

TEST_P(StickinessTest, TaskWaitsForItsOwnThreadThoughAnotherIsIdle) {
  const std::unique_ptr<Runtime> runtime = StartRuntime();
  ASSERT_TRUE(runtime->has_named_threads());
  std::array<pid_t, 2> threads{};
  for (size_t index = 0; index < threads.size(); ++index) {
    Executor& thread = runtime->thread(index);
    Event wake;
    RunOn(thread, [&] {
      threads.at(index) = gettid();
      PostTo(thread, [&] {
        EXPECT_EQ(gettid(), threads.at(index));
        wake.Set();
        std::this_thread::sleep_for(10ms);
      });
      wake.Wait();
      EXPECT_EQ(gettid(), threads.at(index));
      PostTo(thread, [] { std::this_thread::sleep_for(10ms); });
      Yield();
      EXPECT_EQ(gettid(), threads.at(index));
    });
  }
  EXPECT_NE(threads[0], threads[1]);
}

// Which group runs a child of thread(0), while that and the next `blocked - 1` are kept for up to `patience`.
size_t GroupThatRunsAChild(Runtime& runtime, size_t blocked, Duration patience) {
  std::atomic<Executor*> runner = nullptr;
  // Others may take these tasks too, so each tries until it is on its own thread.
  const std::function<void(size_t)> occupy = [&](size_t index) {
    if (Executor::Current() != &runtime.thread(index)) {
      PostTo(runtime.thread(index), [&, index] { occupy(index); });
      return;
    }
    if (index == 0) {
      Spawn([&] { runner = Executor::Current(); });
    } else {
      PostTo(runtime.thread(index - 1), [&, index] { occupy(index - 1); });
    }
    // The others stay until the child has run somewhere.
    const TimePoint end = index == 0 ? After(patience) : kNever;
    while (runner == nullptr && !HasPassed(end)) std::this_thread::sleep_for(1ms);
  };
  occupy(blocked - 1);
  runtime.WaitUntilIdle(kNever);
  size_t index = 0;
  while (&runtime.thread(index) != runner) ++index;
  return index;
}

TEST(StealingTest, AGroupOfTheSameNodeHelps) {
  EXPECT_EQ(GroupThatRunsAChild(*StartOnTwoNodes(16, 0), 1, kPatience), 1U);
}

TEST(StealingTest, AnotherNodeHelpsIfItHasARatio) {
  EXPECT_GE(GroupThatRunsAChild(*StartOnTwoNodes(0, 16), 1, kPatience), 2U);
  EXPECT_GE(GroupThatRunsAChild(*StartOnTwoNodes(4, 16), 2, kPatience), 2U);
}

TEST(StealingTest, NobodyHelpsAtRatioZero) {
  EXPECT_EQ(GroupThatRunsAChild(*StartOnTwoNodes(0, 0), 1, 100ms), 0U);
  EXPECT_EQ(GroupThatRunsAChild(*StartOnTwoNodes(1, 0), 2, 100ms), 0U);
}

TEST(StealingTest, AHigherRatioHelpsLater) {
  constexpr uint32_t kRatio = 2500;
  const TimePoint start = Clock::now();
  EXPECT_GE(GroupThatRunsAChild(*StartOnTwoNodes(0, kRatio), 1, kPatience), 2U);
  EXPECT_GE(Clock::now() - start, kRatio * internal::Ticker::kPeriod);
}

TEST(RunQueueTest, DecidesTheOrderOfTasks) {
  class NewestFirst final : public RunQueue {
    void Push(TaskList& tasks) override {
      while (Task* task = tasks.Pop()) stack_.push_back(task);
    }
    TaskList Pop(size_t /*most*/) override {
      Task& newest = *stack_.back();
      stack_.pop_back();
      return TaskList(newest);
    }
    std::vector<Task*> stack_;
  };
  const GroupLayout group{.name = "newest", .workers = {CpuList()}, .local_queues = false, .make_queue = [] {
                            return std::make_unique<NewestFirst>();
                          }};
  std::vector<int> order;
  RunOn(**Runtime::Start(Layout{.groups = {group}}), [&] {
    for (int task = 0; task < 4; ++task) Spawn([&, task] { order.push_back(task); });
  });
  EXPECT_EQ(order, (std::vector{3, 2, 1, 0}));
}

TEST(InvalidLayoutTest, IsRefusedWithItsCause) {
  const std::vector<CpuList> one(1);
  const std::vector<CpuList> two(2);
  const GroupLayout plain{.name = "plain", .workers = one};
  const std::vector<std::pair<Layout, const char*>> cases = {
      {{}, "has no groups"},
      {{.groups = {plain}, .stack_size = 1}, "fiber_stack_size"},
      {{.groups = {{.name = "a"}}}, "group \"a\" has no workers"},
      {{.groups = {{.workers = {CpuList{-1}}}}}, "negative CPU"},
      {{.groups = {plain, {.workers = {CpuList{100'000}}}}}, "bind a worker to its CPUs"},
      {{.groups = {{.workers = two, .sticky = true}}}, "needs a single worker"},
      {{.groups = {{.workers = one, .polls = false}}}, "neither polls nor"},
      {{.groups = {{.workers = one, .handlers = 0}}}, "as its handlers"},
      {{.groups = {{.workers = one, .handlers = 1}}}, "as its handlers"},
      {{.groups = {{.workers = one, .victims = {{.group = 0}}}}}, "invalid victim"},
      {{.groups = {{.workers = one, .victims = {{.group = 1}}}}}, "invalid victim"},
      {{.groups = {plain, {.workers = one, .victims = {{.group = 0, .ratio = 0}}}}}, "invalid victim"},
      {{.groups = {{.workers = one, .sticky = true}, {.workers = one, .victims = {{.group = 0}}}}}, "may not take"},
      {{.groups = {plain, {.workers = one, .handlers = 0, .victims = {{.group = 0}}}}}, "may not take"},
  };
  for (const auto& [layout, cause] : cases) {
    const Status status = Runtime::Start(layout).status();
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument) << cause;
    EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, std::string(status.message()));
  }
}

}  // namespace
}  // namespace trpc::test
