// What a task keeps as it moves between threads, its stack, and its memory.

#include <alloca.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <iostream>
#include <mutex>
#include <string>
#include <vector>

#include "test/runtime/scheduler/layouts.h"
#include "test/support/every_model.h"
#include "test/support/patience.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/internal/stack_pool.h"
#include "trpc/runtime/internal/worker.h"
#include "trpc/runtime/net/internal/socket.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/fiber_local.h"
#include "trpc/runtime/sync/latch.h"
#include "trpc/runtime/sync/mutex.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using internal::Worker;

class FiberTest : public EveryModel {};
TRPC_ON_EVERY_MODEL(FiberTest);

// Waits, and on fiber resumes on another thread: the one that it leaves is kept busy until then.
void Migrate() {
  const auto resumed = std::make_shared<std::atomic<bool>>(false);
  internal::Waiter waiter;
  const pid_t left = gettid();
  PostTo(Executor::Here(), [&waiter, resumed, left] {
    waiter.Wake();
    if (gettid() == left) {
      EXPECT_TRUE(Eventually([&] { return resumed->load(); }));
    }
  });
  waiter.Park();
  *resumed = true;
}

struct Tally {
  Mutex mutex;
  int count = 0;
  std::atomic<int> moves = 0;
};

// Flattened, so that link-time optimisation puts as much of the library as it may between the waits.
template <void (*kWait)()>
[[gnu::flatten]] void UseThreadStateBetweenWaits(int rounds, Tally& tally) {
  static const FiberLocal<int> kRounds;
  const Address unbindable = *Address::FromUnixPath("/dev/null/socket");
  const Status refusal = internal::NetworkError(ENOTDIR);
  for (int round = 0; round < rounds; ++round) {
    const pid_t before = gettid();
    const Buffer pooled(std::to_string(round));
    EXPECT_EQ(internal::Listen(unbindable).status().message(), refusal.message());
    close(-1);  // Leaves another error on this thread.
    kWait();
    tally.moves += gettid() != before ? 1 : 0;
    EXPECT_EQ(Worker::Current()->thread_id(), gettid());
    EXPECT_EQ((*kRounds)++, round);
    EXPECT_EQ(pooled.ToString(), std::to_string(round));
    const std::lock_guard lock(tally.mutex);
    ++tally.count;
  }
}

void Nap() { SleepFor(20us); }

TEST_P(FiberTest, TotalsAreExactAcrossWaits) {
  constexpr int kTasks = 32;
  constexpr int kRounds = 50;
  Tally tally;
  std::unique_ptr<Runtime> runtime = StartRuntime(4);
  const bool sticky = runtime->has_named_threads();
  for (int task = 0; task < kTasks; ++task) PostTo(*runtime, [&] { UseThreadStateBetweenWaits<Nap>(kRounds, tally); });
  runtime.reset();
  EXPECT_EQ(tally.count, kTasks * kRounds);
  if (sticky) {
    EXPECT_EQ(tally.moves, 0);
  }
}

TEST(MigrationTest, TaskUsesNothingOfTheThreadThatItLeft) {
  Tally tally;
  const std::unique_ptr<Runtime> runtime = StartRuntime(ModelKind::kFiberV2, 3);
  RunOn(*runtime, [&] {
    for (const TimePoint end = After(kPatience); tally.moves < 20 && !HasPassed(end);) {
      Spawn([&] { UseThreadStateBetweenWaits<Migrate>(20, tally); }).Get();
    }
  });
  EXPECT_GE(tally.moves, 20);
}

TEST_P(FiberTest, EachTaskSeesItsOwnException) {
  constexpr int kTasks = 1000;
  struct WaitsWhileUnwinding {
    ~WaitsWhileUnwinding() {
      all.arrive_and_wait();
      EXPECT_EQ(std::uncaught_exceptions(), 1);
    }
    Latch& all;
  };
  Latch unwinding(kTasks);
  Latch catching(kTasks);
  std::atomic<int> own = 0;
  std::unique_ptr<Runtime> runtime = StartRuntime();
  for (int id = 0; id < kTasks; ++id) {
    PostTo(*runtime, [&, id] {
      EXPECT_EQ(std::uncaught_exceptions(), 0);
      try {
        try {
          const WaitsWhileUnwinding waits{unwinding};
          throw int{id};
        } catch (...) {
          catching.arrive_and_wait();
          throw;
        }
      } catch (const int thrown) {
        own += thrown == id ? 1 : 0;
      }
      EXPECT_EQ(std::uncaught_exceptions(), 0);
      EXPECT_FALSE(std::current_exception());
    });
  }
  runtime.reset();
  EXPECT_EQ(own, kTasks);
}

class FiberDeathTest : public EveryModel {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  static void Overflow() {
    RunOn(*StartRuntime(), [] {
      Worker::Current()->fibers().set_label("/test.Deep/Recurse");
      constexpr size_t kStep = 1024;
      for (size_t used = 0; used < 2 * Layout::kDefaultStackSize; used += kStep) {
        *static_cast<volatile char*>(alloca(kStep)) = 1;
      }
    });
  }

  static void Race() {
    volatile int unguarded = 0;
    std::atomic<int> running = 0;
    std::unique_ptr<Runtime> runtime = StartRuntime();
    for (size_t thread = 0; thread < 2; ++thread) {
      PostTo(runtime->thread(thread), [&] {
        Yield();
        // In step, since the sanitizer can forget the writes of a task that has gone on to other things.
        for (int round = 1; round <= 10; ++round) {
          running.fetch_add(1, std::memory_order_relaxed);
          EXPECT_TRUE(Eventually([&] { return running.load(std::memory_order_relaxed) >= 2 * round; }));
          unguarded = round;
        }
      });
    }
    runtime.reset();
    _exit(0);  // ThreadSanitizer makes this a failure if it has reported anything.
  }

  static void ReadReleasedBuffer() {
    RunOn(*StartRuntime(), [] {
      Buffer buffer("released");
      const volatile char* data = buffer.front().data();
      buffer.Clear();
      std::cerr << *data;
    });
  }
};
TRPC_ON_EVERY_MODEL(FiberDeathTest);

TEST_P(FiberDeathTest, OverflowDiesAtTheGuardAndNamesTheKey) {
  EXPECT_DEATH(Overflow(), "stack overflow in /test.Deep/Recurse: .*fiber_stack_size");
}

TEST_P(FiberDeathTest, ThreadSanitizerSeesARaceBetweenTasks) {
  if (TRPC_TSAN == 0) GTEST_SKIP() << "needs ThreadSanitizer";
  EXPECT_DEATH(Race(), "ThreadSanitizer: data race");
}

TEST_P(FiberDeathTest, AddressSanitizerSeesAReadOfAReleasedBuffer) {
  if (TRPC_ASAN == 0) GTEST_SKIP() << "needs AddressSanitizer";
  EXPECT_DEATH(ReadReleasedBuffer(), "AddressSanitizer: use-after-poison");
}

TEST(PoolTest, MemoryReturnsToTheNodeThatMadeIt) {
  struct Item : internal::PoolItem {
    Executor* maker = Executor::Current();
  };
  using Pool = internal::ObjectPool<Item, 4>;
  const std::unique_ptr<Runtime> runtime = StartOnTwoNodes(0, 0);
  Executor& home = runtime->thread(0);
  Executor& neighbour = runtime->thread(1);
  Executor& far = runtime->thread(2);
  std::vector<Item*> items(100);
  const auto take = [&] {
    for (Item*& item : items) item = Pool::Take();
  };
  const auto put = [&] {
    for (Item* item : items) Pool::Put(item);
  };

  RunOn(home, take);
  for (Item* item : items) item->maker = &home;
  RunOn(far, put);
  RunOn(far, take);
  for (Item* item : items) EXPECT_NE(std::exchange(item->maker, &far), &home);
  RunOn(neighbour, put);
  RunOn(neighbour, take);
  for (const Item* item : items) EXPECT_EQ(item->maker, &home);
  RunOn(neighbour, put);
}

// A figure in KiB from a file such as /proc/meminfo.
int64_t ReadKibibytes(const char* path, const std::string& key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return std::stoll(line.substr(key.size()));
  }
  ADD_FAILURE() << path << " has no " << key;
  return 0;
}

// Page tables included.
int64_t ResidentKibibytes() {
  return ReadKibibytes("/proc/self/status", "VmRSS:") + ReadKibibytes("/proc/self/status", "VmPTE:");
}

TEST(ScaleTest, HalfAMillionFibersWaitInLittleMemoryAndGiveItBack) {
  constexpr int64_t kFibers = 500'000;
  constexpr int64_t kMostKibibytes = 12 * kFibers;
  if (internal::kSanitized) GTEST_SKIP() << "sanitizers add memory of their own";
  if (!internal::StackPool::HasGuardRegions()) GTEST_SKIP() << "needs MADV_GUARD_INSTALL, from Linux 6.13";
  if (ReadKibibytes("/proc/meminfo", "MemAvailable:") < kMostKibibytes) GTEST_SKIP() << "needs 6 GB of free memory";

  Latch waiting(kFibers);
  Event release;
  const std::unique_ptr<Runtime> runtime = StartRuntime(ModelKind::kFiberV2);
  const int64_t before = ResidentKibibytes();
  for (int64_t fiber = 0; fiber < kFibers; ++fiber) {
    Spawn(*runtime, [&] {
      waiting.count_down();
      release.Wait();
    });
  }
  EXPECT_TRUE(waiting.wait_for(90s));
  const int64_t grown = ResidentKibibytes() - before;
  EXPECT_LT(grown, kMostKibibytes);

  release.Set();
  ASSERT_TRUE(runtime->WaitUntilIdle(After(kPatience)));
  const TimePoint ended = Clock::now();
  for (const TimePoint end = After(60s); ResidentKibibytes() - before > grown / 100 && !HasPassed(end);) SleepFor(20ms);
  EXPECT_LE(ResidentKibibytes() - before, grown / 100);
  std::cout << grown * 1024 / kFibers << " bytes a fiber; 99% returned " << (Clock::now() - ended) / 1ms
            << " ms after the last one ended\n";
}

}  // namespace
}  // namespace trpc::test
