#include "trpc/runtime/actor/keyed_queue.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>

#include <functional>
#include <memory>
#include <optional>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "test/support/every_model.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/latch.h"
#include "trpc/runtime/this_task.h"

namespace trpc {
namespace {

using namespace std::chrono_literals;
using Log = std::vector<int>;

// Finishes, and frees itself, when its body returns.
class SimpleJob final : public KeyedQueue::Job {
 public:
  explicit SimpleJob(std::function<void()> body) : body_(std::move(body)) {}
  void Run() noexcept override {
    body_();
    Finish();
    delete this;
  }

 private:
  std::function<void()> body_;
};

SimpleJob& NewJob(std::function<void()> body) { return *new SimpleJob(std::move(body)); }

// Returns at once, and leaves finishing to the test.
struct OpenJob final : KeyedQueue::Job {
  void Run() noexcept override { started = true; }
  bool started = false;
};

struct RoomEvent final : RoomWaiter {
  void OnRoom() noexcept override { room.Set(); }
  Event room;
};

// Runs tasks when the test says so.
class ManualExecutor final : public Executor {
 public:
  void Post(Task& task) override { tasks_.Push(task); }
  size_t concurrency() const override { return 1; }
  const std::shared_ptr<internal::TimerQueue>& timers() override { return no_timers_; }

  // Returns how many tasks that took.
  int RunAll() {
    int count = 0;
    for (; Task* task = tasks_.Pop(); ++count) task->Run();
    return count;
  }

 private:
  TaskList tasks_;
  std::shared_ptr<internal::TimerQueue> no_timers_;
};

class KeyedQueueStepTest : public testing::Test {
 protected:
  SimpleJob& Logs(int entry) {
    return NewJob([this, entry] { log_.push_back(entry); });
  }

  ManualExecutor executor_;
  Log log_;
};

TEST_F(KeyedQueueStepTest, ABatchRunsInOrderInOneTaskAndNotInSubmit) {
  KeyedQueue queue;
  KeyedQueue::Key key(queue);
  for (int i = 0; i < 8; ++i) ASSERT_TRUE(key.Submit(Logs(i), executor_));
  EXPECT_TRUE(log_.empty());
  EXPECT_EQ(executor_.RunAll(), 1);
  EXPECT_EQ(log_, (Log{0, 1, 2, 3, 4, 5, 6, 7}));
}

TEST_F(KeyedQueueStepTest, ALongQueueLetsOtherKeysIn) {
  KeyedQueue queue;
  for (int i = 0; i < 1000; ++i) ASSERT_TRUE(queue.Submit(1, Logs(1), executor_));
  ASSERT_TRUE(queue.Submit(2, Logs(2), executor_));
  executor_.RunAll();
  EXPECT_LT(std::ranges::find(log_, 2) - log_.begin(), 100);
}

TEST_F(KeyedQueueStepTest, TheNextJobWaitsForFinish) {
  KeyedQueue queue;
  OpenJob open;
  ASSERT_TRUE(queue.Submit(7, open, executor_));
  ASSERT_TRUE(queue.Submit(7, Logs(7), executor_));
  ASSERT_TRUE(queue.Submit(8, Logs(8), executor_));
  executor_.RunAll();
  EXPECT_EQ(log_, Log{8});
  EXPECT_EQ(queue.busy_keys(), 1);
  std::thread([&] { open.Finish(); }).join();
  EXPECT_EQ(log_, Log{8});
  executor_.RunAll();
  EXPECT_EQ(log_, (Log{8, 7}));
  EXPECT_EQ(queue.busy_keys(), 0);
}

TEST_F(KeyedQueueStepTest, AKeyStaysOnItsFirstJobsExecutorUntilItIsIdle) {
  KeyedQueue queue;
  ManualExecutor other;
  ASSERT_TRUE(queue.Submit(1, Logs(1), executor_));
  ASSERT_TRUE(queue.Submit(1, Logs(2), other));
  EXPECT_EQ(other.RunAll(), 0);
  executor_.RunAll();
  ASSERT_TRUE(queue.Submit(1, Logs(3), other));
  EXPECT_EQ(other.RunAll(), 1);
  EXPECT_EQ(log_, (Log{1, 2, 3}));
}

TEST_F(KeyedQueueStepTest, ThePoolCountsUnfinishedJobsAndKeysTakeTurns) {
  KeyedQueue queue({.pool_size = 1});
  KeyedQueue::Key held(queue);
  OpenJob open;
  ASSERT_TRUE(queue.Submit(0, open, executor_));
  for (int i = 0; i < 3; ++i) {
    ASSERT_TRUE(queue.Submit(1, Logs(1), executor_));
    ASSERT_TRUE(held.Submit(Logs(2), executor_));
  }
  executor_.RunAll();
  EXPECT_TRUE(open.started);
  EXPECT_TRUE(log_.empty());
  open.Finish();
  executor_.RunAll();
  EXPECT_EQ(log_, (Log{1, 2, 1, 2, 1, 2}));
}

TEST_F(KeyedQueueStepTest, AFullKeyRefusesAndTellsOfRoomUnlessCancelled) {
  KeyedQueue queue({.queue_length = 3});
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(queue.Submit(1, Logs(i), executor_));
  SimpleJob& refused = Logs(3);
  RoomEvent told;
  RoomEvent cancelled;
  EXPECT_FALSE(queue.Submit(1, refused, executor_, &cancelled));
  EXPECT_FALSE(queue.Submit(1, refused, executor_, &told));
  EXPECT_TRUE(queue.Submit(2, NewJob([] {}), executor_));
  EXPECT_TRUE(queue.CancelWait(1, cancelled));
  EXPECT_FALSE(told.room.IsSet());

  executor_.RunAll();
  EXPECT_TRUE(told.room.IsSet());
  EXPECT_FALSE(cancelled.room.IsSet());
  EXPECT_FALSE(queue.CancelWait(1, told));
  ASSERT_TRUE(queue.Submit(1, refused, executor_));
  executor_.RunAll();
  EXPECT_EQ(log_, (Log{0, 1, 2, 3}));
}

TEST_F(KeyedQueueStepTest, AcceptedJobsOutliveTheirKeyAndQueue) {
  std::optional<KeyedQueue> queue(std::in_place, KeyedQueueOptions{.pool_size = 1});
  std::optional<KeyedQueue::Key> key(std::in_place, *queue);
  ASSERT_TRUE(key->Submit(NewJob([&] { key.reset(); }), executor_));
  ASSERT_TRUE(key->Submit(Logs(1), executor_));
  ASSERT_TRUE(queue->Submit(5, Logs(1), executor_));
  queue.reset();
  executor_.RunAll();
  EXPECT_EQ(log_, (Log{1, 1}));
}

class KeyedQueueTest : public test::EveryModel {};
TRPC_ON_EVERY_MODEL(KeyedQueueTest);

TEST_P(KeyedQueueTest, ASlowKeyHoldsUpNoOtherAndEachStaysInOrder) {
  constexpr int kKeys = 64;
  constexpr int kJobs = 20;
  struct PerKey {
    std::atomic<int> inside = 0;
    int next = 0;
  };
  std::vector<PerKey> keys(kKeys);
  Latch others(ptrdiff_t{kKeys - 1} * kJobs);
  Latch slow(kJobs);
  KeyedQueue queue;
  const std::unique_ptr<Runtime> runtime = StartRuntime(4);
  for (int job = 0; job < kJobs; ++job) {
    for (int key = 0; key < kKeys; ++key) {
      const auto body = [&, key, job] {
        EXPECT_EQ(keys[key].inside++, 0);
        EXPECT_EQ(keys[key].next++, job);
        // The first job of key 0 lasts until every other key is done. Where it can, it keeps its thread too.
        while (key == 0 && !others.try_wait())
          IsFiber() || IsActor() ? std::this_thread::sleep_for(1ms) : others.wait();
        Yield();
        --keys[key].inside;
        (key == 0 ? slow : others).count_down();
      };
      ASSERT_TRUE(queue.Submit(key, NewJob(body), *runtime));
    }
  }
  EXPECT_TRUE(slow.wait_for(60s));
}

TEST_P(KeyedQueueTest, JobsThatWaitBetweenReadingAndWritingLoseNoUpdate) {
  int counter = 0;
  {
    const std::unique_ptr<Runtime> runtime = StartRuntime(4);
    KeyedQueue queue;
    for (int i = 0; i < 1000; ++i) {
      ASSERT_TRUE(
          queue.Submit(1, NewJob([&] { counter = Spawn([read = counter] { return read + 1; }).Get(); }), *runtime));
    }
  }
  EXPECT_EQ(counter, 1000);
}

TEST_P(KeyedQueueTest, AKeyCanBeFixedToOneThread) {
  std::vector<std::thread::id> threads;
  {
    const std::unique_ptr<Runtime> runtime = StartRuntime(IsMerge() || IsSeparate() ? 3 : 1);
    KeyedQueue queue;
    for (int i = 0; i < 100; ++i) {
      const auto body = [&] {
        threads.push_back(std::this_thread::get_id());
        Yield();
      };
      ASSERT_TRUE(queue.Submit(1, NewJob(body), runtime->thread(runtime->concurrency() - 1)));
    }
  }
  EXPECT_EQ(threads, std::vector(100, threads.front()));
}

// Several submitters share a few keys whose jobs finish at once, after a wait, or from another task.
class Stress {
 public:
  static constexpr int kSubmitters = 3;
  static constexpr int kKeys = 4;
  static constexpr int kJobs = 500;

  Stress(Executor& executor, KeyedQueueOptions options) : executor_(executor), options_(options), queue_(options) {}

  void Submit(int submitter) {
    std::mt19937 random(submitter + 17);
    std::array<int, kKeys> sent{};
    for (int i = 0; i < kJobs; ++i) {
      const auto key = static_cast<int>(random() % kKeys);
      auto& job = *new Job(*this, key, submitter, sent[key]++, random() % 3);
      while (true) {
        RoomEvent waiter;
        if (key == 0 ? held_.Submit(job, executor_, &waiter) : queue_.Submit(key, job, executor_, &waiter)) break;
        if (random() % 4 != 0) waiter.room.Wait();
        key == 0 ? held_.CancelWait(waiter) : queue_.CancelWait(key, waiter);
      }
    }
  }

  bool Wait() { return done_.wait_for(60s); }

 private:
  struct Job final : KeyedQueue::Job {
    Job(Stress& stress, int key, int submitter, int number, size_t style)
        : stress(stress), key(key), submitter(submitter), number(number), style(style) {}

    void Run() noexcept override {
      EXPECT_LE(++stress.running_, stress.options_.pool_size == 0 ? kKeys : stress.options_.pool_size);
      EXPECT_EQ(stress.inside_[key]++, 0);
      EXPECT_EQ(stress.next_[key][submitter]++, number);
      if (style == 1) Yield();
      style == 2 ? test::PostTo(stress.executor_, [this] { End(); }) : End();
    }

    void End() {
      const std::unique_ptr<Job> owner(this);
      --stress.inside_[key];
      --stress.running_;
      Finish();
      stress.done_.count_down();
    }

    Stress& stress;
    int key;
    int submitter;
    int number;
    size_t style;
  };

  Executor& executor_;
  const KeyedQueueOptions options_;
  KeyedQueue queue_;
  KeyedQueue::Key held_{queue_};
  std::atomic<size_t> running_ = 0;
  std::array<int, kKeys> inside_{};
  std::array<std::array<int, kSubmitters>, kKeys> next_{};
  Latch done_{ptrdiff_t{kSubmitters} * kJobs};
};

TEST_P(KeyedQueueTest, StressAtTinyCapacitiesKeepsOrderAndThePoolSize) {
  const std::unique_ptr<Runtime> runtime = StartRuntime(3);
  for (const KeyedQueueOptions options : {KeyedQueueOptions{0, 1}, {2, 2}, {1, 5}}) {
    Stress stress(*runtime, options);
    std::vector<std::jthread> submitters;
    submitters.reserve(Stress::kSubmitters);
    for (int i = 0; i < Stress::kSubmitters; ++i) submitters.emplace_back([&stress, i] { stress.Submit(i); });
    ASSERT_TRUE(stress.Wait());
  }
}

}  // namespace
}  // namespace trpc
