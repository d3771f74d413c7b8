// The scheduler's parts, each on one thread: its queues, its timers and a stack switch.

#include <benchmark/benchmark.h>
#include <sys/timerfd.h>

#include <chrono>
#include <cstddef>
#include <random>
#include <vector>

#include "trpc/runtime/internal/fiber.h"
#include "trpc/runtime/internal/local_queue.h"
#include "trpc/runtime/internal/shared_queue.h"
#include "trpc/runtime/internal/timer_queue.h"

namespace trpc::internal {
namespace {

struct IdleTask final : Task {
  void Run() noexcept override {}
};

// An operation is one task in and out.
void LocalQueuePushAndPop(benchmark::State& state) {
  LocalQueue<1024> queue(/*has_thieves=*/state.range(0) != 0);
  std::vector<IdleTask> tasks(state.range(1));
  while (state.KeepRunningBatch(state.range(1))) {
    for (IdleTask& task : tasks) queue.Push(task);
    while (Task* task = queue.Pop()) benchmark::DoNotOptimize(task);
  }
}
// The longer batch overflows the ring.
BENCHMARK(LocalQueuePushAndPop)->ArgNames({"thieves", "batch"})->ArgsProduct({{0, 1}, {8, 10'000}});

void SharedQueuePushAndPop(benchmark::State& state) {
  SharedQueue queue;
  std::vector<IdleTask> tasks(state.range(0));
  while (state.KeepRunningBatch(state.range(0))) {
    TaskList batch;
    for (IdleTask& task : tasks) batch.Push(task);
    queue.Push(batch);
    benchmark::DoNotOptimize(queue.Pop(tasks.size()).size());
  }
}
BENCHMARK(SharedQueuePushAndPop)->ArgName("batch")->Arg(1)->Arg(64);

struct IdleAlarm final : Alarm {
  TimePoint Fire(TimePoint /*now*/) override { return kNever; }
};

// Among other timers, at a random time.
void TimerSetAndCancel(benchmark::State& state) {
  TimerQueue timers(Descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)));
  std::minstd_rand random;
  const TimePoint first = After(std::chrono::hours(1));
  std::vector<IdleAlarm> others(state.range(0));
  for (IdleAlarm& other : others) timers.Set(other, first + Duration(random()));
  IdleAlarm alarm;
  for ([[maybe_unused]] const auto iteration : state) {
    timers.Set(alarm, first + Duration(random()));
    timers.Cancel(alarm);
  }
  for (IdleAlarm& other : others) timers.Cancel(other);
}
BENCHMARK(TimerSetAndCancel)->ArgName("others")->Arg(10)->Arg(1000)->Arg(100'000);

// An operation is one switch: from the thread's stack to a pooled one, or back.
void StackSwitch(benchmark::State& state) {
  static FiberHost* host = nullptr;
  FiberStock stock(Layout::kDefaultStackSize);
  FiberHost own(stock, 0, [](Fiber& /*self*/) {
    for (;;) host->Leave();
  });
  host = &own;
  TRPC_CHECK(own.ReserveSpare(), "no stack");
  own.Enter();
  TRPC_CHECK(own.ReserveSpare(), "no stack");
  while (state.KeepRunningBatch(2)) own.Suspend([](Fiber& /*suspended*/, void* /*argument*/) {}, nullptr);
  own.ReturnSpares();
  host = nullptr;
}
BENCHMARK(StackSwitch);

}  // namespace
}  // namespace trpc::internal
