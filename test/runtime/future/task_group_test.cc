#include "trpc/runtime/task_group.h"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <limits>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <vector>

#include "test/support/every_model.h"
#include "trpc/runtime/blocking_pool.h"
#include "trpc/runtime/parallel_for.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/timeout.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

Status RunUntilCancelled(const std::stop_token& stop) {
  Promise<> cancelled;
  Future<> future = cancelled.GetFuture();
  const std::stop_callback on_stop(stop, [&] { cancelled.SetValue(); });
  std::move(future).Get();
  return {StatusCode::kCancelled, "told to stop"};
}

class TaskGroupTest : public EveryModel {
 protected:
  const std::unique_ptr<Runtime> runtime_ = StartRuntime();
};
TRPC_ON_EVERY_MODEL(TaskGroupTest);

TEST_P(TaskGroupTest, WaitJoinsChildrenAndTheirsAndMayBeRepeated) {
  const auto check = [this] {
    std::atomic<int> ended = 0;
    TaskGroup group(*runtime_);
    for (int round = 1; round <= 100; ++round) {
      group.Spawn([&] {
        group.Spawn([&] { ++ended; });
        ++ended;
      });
      group.WaitFor(round * 500ns);
      EXPECT_TRUE(group.Wait().ok());
      EXPECT_EQ(ended, 2 * round);
    }
    EXPECT_FALSE(group.stop_token().stop_requested());
  };
  check();
  RunOn(*runtime_, check);
}

TEST_P(TaskGroupTest, FirstErrorCancelsTheRestAndIsReturned) {
  RunOn(*runtime_, [] {
    TaskGroup group;
    group.Spawn(RunUntilCancelled);
    group.Spawn([]() -> Future<Status> {
      co_await Delay(1ms);
      co_return Status(StatusCode::kNotFound, "no such row");
    });
    EXPECT_EQ(group.Wait().code(), StatusCode::kNotFound);
  });
}

TEST_P(TaskGroupTest, FirstExceptionCancelsTheRestAndIsThrown) {
  TaskGroup group(*runtime_);
  group.Spawn(RunUntilCancelled);
  group.Spawn([] { throw std::out_of_range("child"); });
  EXPECT_THROW(static_cast<void>(group.Wait()), std::out_of_range);
}

TEST_P(TaskGroupTest, ParentTokenCancelsTheChildren) {
  std::stop_source parent;
  TaskGroup group(*runtime_, parent.get_token());
  group.Spawn(RunUntilCancelled);
  EXPECT_FALSE(group.WaitFor(1ms));
  parent.request_stop();
  EXPECT_EQ(group.Wait().code(), StatusCode::kCancelled);
  EXPECT_TRUE(TaskGroup(*runtime_, parent.get_token()).stop_token().stop_requested());
}

TEST_P(TaskGroupTest, CancellingLeavesTheParentAlone) {
  std::stop_source parent;
  TaskGroup group(*runtime_, parent.get_token());
  group.Cancel();
  group.Spawn(RunUntilCancelled);
  EXPECT_EQ(group.Wait().code(), StatusCode::kCancelled);
  EXPECT_FALSE(parent.stop_requested());
}

TEST_P(TaskGroupTest, DestructorCancelsJoinsAndLogsExceptions) {
  const auto captured = std::make_shared<int>();
  testing::internal::CaptureStderr();
  {
    TaskGroup group(*runtime_);
    for (const char* name : {"one child", "another child"}) {
      group.Spawn([captured, name](const std::stop_token& stop) {
        if (!RunUntilCancelled(stop).ok()) throw std::runtime_error(name);
      });
    }
  }
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_EQ(captured.use_count(), 1);
  EXPECT_NE(log.find("one child"), std::string::npos);
  EXPECT_NE(log.find("another child"), std::string::npos);
}

using ParallelForTest = TaskGroupTest;
TRPC_ON_EVERY_MODEL(ParallelForTest);

TEST_P(ParallelForTest, VisitsEachIndexOnce) {
  for (const size_t count : {0, 1, 7, 1000}) {
    for (const size_t chunk_size : {size_t{0}, size_t{3}, std::numeric_limits<size_t>::max()}) {
      std::vector<int> visits(count);
      const auto visit = [&](size_t index) { ++visits.at(index); };
      ParallelFor(*runtime_, count, visit, {.chunk_size = chunk_size});
      RunOn(*runtime_, [&] { ParallelFor(count, visit, {.chunk_size = chunk_size}); });
      EXPECT_EQ(visits, std::vector<int>(count, 2));
    }
  }
}

TEST_P(ParallelForTest, RunsAsManyWaitingBodiesAsAsked) {
  constexpr size_t kTasks = 16;
  std::stop_source all_started;
  std::atomic<size_t> started = 0;
  const auto meet = [&](size_t /*index*/) {
    if (++started == kTasks) all_started.request_stop();
    EXPECT_FALSE(RunUntilCancelled(all_started.get_token()).ok());
  };
  ParallelFor(*runtime_, kTasks, meet, {.tasks = kTasks});
  EXPECT_EQ(started, kTasks);
}

TEST_P(ParallelForTest, Nests) {
  std::atomic<int> visits = 0;
  ParallelFor(*runtime_, 10, [&](size_t) { ParallelFor(10, [&](size_t) { ++visits; }); });
  EXPECT_EQ(visits, 100);
}

TEST_P(ParallelForTest, StopsAtAnErrorOrException) {
  constexpr size_t kEndless = std::numeric_limits<size_t>::max();
  const auto fail = [](size_t index) { return index == 5 ? Status(StatusCode::kDataLoss, "bad row") : Status(); };
  EXPECT_EQ(ParallelFor(*runtime_, kEndless, fail, {.chunk_size = 4}).code(), StatusCode::kDataLoss);
  const std::vector<int> rows(5);
  const auto overrun = [&](size_t index) {
    if (index == rows.size()) throw std::out_of_range("row");
  };
  EXPECT_THROW(ParallelFor(*runtime_, kEndless, overrun, {.chunk_size = 4}), std::out_of_range);
}

class BlockingPoolTest : public EveryModel {};
TRPC_ON_EVERY_MODEL(BlockingPoolTest);

TEST_P(BlockingPoolTest, RunParksTheCallerAndFreesItsThread) {
  const std::unique_ptr<BlockingPool> pool = *BlockingPool::Start({.threads = 1});
  RunOn(*StartRuntime(1), [&] {
    Future<int> sibling = Spawn([] { return 9; });
    const Result<int> result = pool->Run([&] {
      EXPECT_EQ(Executor::Current(), nullptr);
      return std::move(sibling).Get();
    });
    EXPECT_EQ(*result, 9);
  });
}

TEST(BlockingPool, PassesOnErrorsAndExceptions) {
  const std::unique_ptr<BlockingPool> pool = *BlockingPool::Start();
  EXPECT_EQ(pool->Run([] { return Status(StatusCode::kNotFound, "no file"); }).code(), StatusCode::kNotFound);
  EXPECT_THROW(static_cast<void>(pool->Run([] { throw std::out_of_range("job"); })), std::out_of_range);
}

TEST(BlockingPool, RefusesWhatDoesNotFitAndRecovers) {
  const std::unique_ptr<BlockingPool> pool = *BlockingPool::Start({.threads = 1, .max_queued = 1});
  Promise<> gate;
  Future<Status> running = pool->Submit([opened = gate.GetFuture()] { opened.Wait(); });
  Future<Result<int>> queued = pool->Submit([] { return 1; });
  EXPECT_EQ(pool->Run([] { ADD_FAILURE() << "a refused job ran"; }).code(), StatusCode::kResourceExhausted);
  gate.SetValue();
  EXPECT_TRUE(std::move(running).Get().ok());
  EXPECT_EQ(*std::move(queued).Get(), 1);
  EXPECT_TRUE(pool->Run([] {}).ok());
}

TEST(BlockingPool, FinishedJobNeverCountsAgainstTheNext) {
  const std::unique_ptr<BlockingPool> pool = *BlockingPool::Start({.threads = 1, .max_queued = 0});
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(pool->Run([] {}).ok());
}

TEST(BlockingPool, JobMayRunAnother) {
  const std::unique_ptr<BlockingPool> pool = *BlockingPool::Start({.threads = 1});
  EXPECT_EQ(*pool->Run([&] { return pool->Run([] { return 3; }); }), 3);
}

TEST(BlockingPool, DestructorFinishesAcceptedJobs) {
  int ran = 0;
  {
    const std::unique_ptr<BlockingPool> pool = *BlockingPool::Start({.threads = 1});
    for (int i = 0; i < 100; ++i) pool->Submit([&] { ++ran; });
  }
  EXPECT_EQ(ran, 100);
}

TEST(BlockingPool, NeedsAThread) {
  EXPECT_EQ(BlockingPool::Start({.threads = 0}).status().code(), StatusCode::kInvalidArgument);
}

}  // namespace
}  // namespace trpc::test
