#include <gmock/gmock.h>

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "test/support/every_model.h"
#include "test/support/patience.h"
#include "trpc/runtime/internal/inspect/inspector.h"
#include "trpc/runtime/internal/inspect/profiler.h"
#include "trpc/runtime/internal/inspect/symbols.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/internal/thread_local.h"
#include "trpc/runtime/internal/worker.h"
#include "trpc/runtime/sync/latch.h"
#include "trpc/runtime/sync/semaphore.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using internal::Inspector;
using internal::Profiler;
using internal::WaitingTasks;
using internal::WorkerReport;

void SetLabel(const char* label) { internal::Worker::Current()->fibers().set_label(label); }

ptrdiff_t CountFrames(const std::vector<void*>& frames, std::string_view function) {
  static internal::Symbols symbols;
  return std::ranges::count_if(symbols.NamesOf(frames),
                               [function](std::string_view name) { return name.find(function) != std::string::npos; });
}

// The empty assembly keeps each of these a frame of its own when optimised.
TRPC_OPAQUE void WaitAtDepth(int depth, Latch& gate) {
  depth > 1 ? WaitAtDepth(depth - 1, gate) : gate.wait();
  asm volatile("");
}

TRPC_OPAQUE void PassBaton(Semaphore& own, Semaphore& other) {
  other.release();
  own.acquire();
  asm volatile("");
}

TRPC_OPAQUE void BurnCpu(Duration time) {
  const auto used = [] {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  };
  // Reading that clock lets the kernel preempt the thread between ticks. On a busy machine, one that did so all the
  // time might never be running at a tick, which is when samples are taken.
  for (const Duration end = used() + time; used() < end;) {
    for (const TimePoint look = After(20ms); Clock::now() < look;) continue;
  }
}

class InspectTest : public EveryModel {};
TRPC_ON_EVERY_MODEL(InspectTest);

TEST_P(InspectTest, WaitingTasksAreGroupedByLabelAndStack) {
  Latch gate(1);
  const auto runtime = StartRuntime();
  for (int task = 0; task < 8; ++task) {
    PostTo(*runtime, [&gate, task] {
      SetLabel(task < 5 ? "five" : "three");
      const TraceScope trace({.high = 1, .low = 2});
      WaitAtDepth(task < 5 ? 2 : 7, gate);
    });
  }
  const Inspector inspector(*runtime);
  std::vector<WaitingTasks> found;
  EXPECT_TRUE(Eventually([&] {
    found = inspector.Waiting(kPatience);
    return found.size() == 2 && found[0].count == 5 && found[1].count == 3;
  }));
  const std::vector<WaitingTasks> hurried = inspector.Waiting(-1s);
  gate.count_down();
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].label, "five");
  EXPECT_EQ(found[0].trace_id.low, 2);
  EXPECT_LT(found[0].longest, kPatience);
  EXPECT_EQ(CountFrames(found[0].frames, "WaitAtDepth"), 2);
  EXPECT_EQ(CountFrames(found[1].frames, "WaitAtDepth"), 7);
  EXPECT_THAT(hurried, testing::Each(testing::Field(&WaitingTasks::frames, testing::IsEmpty())));
  EXPECT_EQ(hurried.size(), 2);
  EXPECT_TRUE(Eventually([&] { return inspector.Waiting(kPatience).empty(); }));
}

TEST_P(InspectTest, TasksThatKeepSwitchingShowOnlyWholeStacks) {
  std::atomic<bool> stop = false;
  std::array<Semaphore, 2> batons{Semaphore(0), Semaphore(0)};
  const auto runtime = StartRuntime();
  for (size_t side = 0; side < 2; ++side) {
    PostTo(*runtime, [&, side] {
      if (side == 1) batons[1].acquire();
      SetLabel("passing");
      while (!stop) PassBaton(batons[side], batons[1 - side]);
      batons[1 - side].release();
    });
  }
  int seen = 0;
  for (const TimePoint end = After(kPatience); seen < 200 && !HasPassed(end);) {
    for (const WaitingTasks& tasks : Inspector(*runtime).Waiting(kPatience)) {
      if (tasks.label.empty()) continue;
      ++seen;
      EXPECT_EQ(CountFrames(tasks.frames, "PassBaton"), 1);
    }
  }
  stop = true;
  EXPECT_GE(seen, 200);
}

TEST(WorkerReportTest, ShowsAStuckWorkerItsQueueAndThenItsSleep) {
  std::mutex mutex;
  const auto runtime = StartRuntime(ModelKind::kFiberV2, 1, {.stall_time = 100ms, .measures_load = true});
  const auto report = [&] { return Inspector(*runtime).Workers().at(0); };
  std::unique_lock lock(mutex);
  PostTo(*runtime, [&] {
    SetLabel("locking");
    for (int task = 0; task < 3; ++task) PostTo(*runtime, [] {});
    const std::lock_guard stuck(mutex);
  });
  ASSERT_TRUE(Eventually([&] { return report().label == "locking" && report().stuck_for >= 100ms; }));
  PostTo(*runtime, [] {});
  const WorkerReport stuck = report();
  EXPECT_EQ(stuck.queued, 3);
  EXPECT_EQ(Inspector(*runtime).QueuedInGroups(), 1);
  ASSERT_TRUE(Eventually([&] { return report().stuck_for > stuck.stuck_for; }));
  EXPECT_EQ(report().time_asleep, stuck.time_asleep);

  lock.unlock();
  EXPECT_TRUE(Eventually([&] { return report().time_asleep > stuck.time_asleep + 30ms; }));
  EXPECT_EQ(report().stuck_for, 0s);
  EXPECT_EQ(report().tasks, stuck.tasks + 4);
}

TEST(WorkerReportTest, CountsWhatAWorkerSteals) {
  const auto runtime = StartRuntime(ModelKind::kFiberV2, 2);
  std::atomic<int> ran = 0;
  RunOn(*runtime, [&] {
    for (int task = 0; task < 10; ++task) PostTo(*runtime, [&] { ++ran; });
    EXPECT_TRUE(Eventually([&] { return ran == 10; }));
  });
  const std::vector<WorkerReport> workers = Inspector(*runtime).Workers();
  EXPECT_EQ(workers.at(0).stolen + workers.at(1).stolen, 10);
}

TEST(ProfilerTest, SharesCpuTimeAmongTasksAndWakesNoSleeper) {
  const auto runtime = StartRuntime(ModelKind::kMerge, 2);
  const auto profiler = *Profiler::Start(1s);
  EXPECT_EQ(Profiler::Start(1s).status().code(), StatusCode::kFailedPrecondition);
  PostTo(runtime->thread(0), [] { EXPECT_EQ(usleep(300'000), 0); });
  RunOn(runtime->thread(1), [] {
    SetLabel("burning");
    BurnCpu(300ms);
  });
  const internal::CpuProfile profile = profiler->Finish();
  Duration burnt{};
  for (const auto& stack : profile.stacks) {
    if (stack.root == "burning" && CountFrames(stack.frames, "BurnCpu") > 0) burnt += stack.samples * profile.period;
  }
  EXPECT_GT(burnt, 150ms);
  EXPECT_LT(burnt, 450ms);
  EXPECT_TRUE(Profiler::Start(1s).ok());
}

#if defined(__x86_64__)
// Its unwind table says that the caller's frame is at address zero.
[[gnu::naked]] void SpinWithWrongUnwindTable(uint64_t /*rounds*/) {
  asm("xor %eax, %eax; .cfi_def_cfa %rax, 0; 1: dec %rdi; jnz 1b; .cfi_def_cfa %rsp, 8; ret");
}

TEST(ProfilerTest, SurvivesCodeThatCannotBeUnwound) {
  if (internal::kSanitized) GTEST_SKIP() << "the sanitizers handle signals themselves";
  const auto runtime = StartRuntime(ModelKind::kMerge, 1);
  const auto profiler = *Profiler::Start(1s);
  RunOn(*runtime, [] { SpinWithWrongUnwindTable(400'000'000); });
  uint64_t samples = 0;
  for (const auto& stack : profiler->Finish().stacks) samples += stack.samples * CountFrames(stack.frames, "SpinWith");
  EXPECT_GT(samples, 1);
}
#endif

}  // namespace
}  // namespace trpc::test
