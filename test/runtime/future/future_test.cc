#include "trpc/runtime/future.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "test/support/every_model.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/this_task.h"
#include "trpc/runtime/timeout.h"
#include "trpc/runtime/when.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

// Enough links to overflow any stack here if each took a frame.
constexpr int kLongChain = 100'000;

std::exception_ptr Error(const char* what) { return std::make_exception_ptr(std::runtime_error(what)); }

template <typename T>
std::string WhatThrows(Future<T> future) {
  try {
    static_cast<void>(std::move(future).Get());
  } catch (const std::exception& error) {
    return error.what();
  }
  return "nothing";
}

Future<int> AddOnes(Future<int> future, int count) {
  for (int i = 0; i < count; ++i) future = std::move(future).Then([](int value) { return value + 1; });
  return future;
}

Future<int> CountDown(int left) {
  if (left == 0) return MakeReadyFuture(0);
  return MakeReadyFuture().Then([left] { return CountDown(left - 1); });
}

Future<int> AddOne(Future<int> future) { co_return co_await std::move(future) + 1; }

TEST(Future, CarriesAMoveOnlyValueSetBeforeItWasTaken) {
  Promise<std::unique_ptr<int>> promise;
  promise.SetValue(std::make_unique<int>(7));
  Future<std::unique_ptr<int>> future = promise.GetFuture();
  EXPECT_TRUE(future.ready());
  EXPECT_EQ(*std::move(future).Get(), 7);
}

TEST(Future, DestroyedOrOverwrittenPromiseIsBroken) {
  Future<int> orphan = Promise<int>().GetFuture();
  EXPECT_THROW(std::move(orphan).Get(), BrokenPromise);

  Promise<> promise;
  Future<> future = promise.GetFuture();
  promise = Promise<>();
  EXPECT_THROW(std::move(future).Get(), BrokenPromise);
}

TEST(Future, ValueOfADroppedFutureIsDestroyed) {
  const auto value = std::make_shared<int>();
  Promise<std::shared_ptr<int>> promise;
  promise.GetFuture();
  promise.SetValue(value);
  EXPECT_EQ(value.use_count(), 1);
}

TEST(Future, ExceptionSkipsThenAndReachesCatch) {
  const auto describe = [](const std::exception_ptr& exception) { return WhatThrows(MakeFailedFuture(exception)); };
  EXPECT_EQ(MakeFailedFuture<int>(Error("first")).Then([](int) { return std::string("ran"); }).Catch(describe).Get(),
            "first");
  EXPECT_EQ(MakeReadyFuture().Then([]() -> std::string { throw std::runtime_error("second"); }).Catch(describe).Get(),
            "second");
  EXPECT_EQ(MakeReadyFuture<std::string>("kept").Catch(describe).Get(), "kept");
}

TEST(Future, CatchMayReturnAFuture) {
  const auto retry = [](const std::exception_ptr&) { return MakeReadyFuture(2); };
  EXPECT_EQ(MakeFailedFuture<int>(Error("lost")).Catch(retry).Get(), 2);
  EXPECT_EQ(MakeReadyFuture(1).Catch(retry).Get(), 1);
}

TEST(Future, ThenWaitsForAReturnedFuture) {
  Promise<int> inner;
  Future<int> outer = MakeReadyFuture().Then([&] { return inner.GetFuture(); });
  EXPECT_FALSE(outer.ready());
  inner.SetException(Error("inner"));
  EXPECT_EQ(WhatThrows(std::move(outer)), "inner");
  EXPECT_EQ(WhatThrows(MakeReadyFuture().Then([]() -> Future<> { throw std::runtime_error("outer"); })), "outer");
}

TEST(Future, OnReadySeesAnException) {
  EXPECT_EQ(MakeFailedFuture<int>(Error("seen")).OnReady(WhatThrows<int>).Get(), "seen");
}

TEST(Future, InlineContinuationMayWaitForAnother) {
  EXPECT_EQ(MakeReadyFuture().Then([] { return AddOnes(MakeReadyFuture(0), 3).Get(); }).Get(), 3);
}

TEST(Future, SecondUseIsAFatalError) {
  Promise<int> promise;
  promise.SetValue(1);
  EXPECT_DEATH(promise.SetValue(2), "already set");
  EXPECT_EQ(promise.GetFuture().Get(), 1);
  EXPECT_DEATH(promise.GetFuture(), "already taken");
  EXPECT_DEATH(Future<int>().Get(), "empty or already used");
}

TEST(Future, LogsOnlyExceptionsThatNobodyCollected) {
  testing::internal::CaptureStderr();
  Promise<>().GetFuture();
  EXPECT_EQ(WhatThrows(MakeFailedFuture(Error("collected")).Then([] {})), "collected");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");

  testing::internal::CaptureStderr();
  MakeFailedFuture(Error("forgotten")).Then([] {});
  EXPECT_NE(testing::internal::GetCapturedStderr().find("forgotten"), std::string::npos);
}

void ExpectLongChainsToKeepTheStackFlat() {
  Promise<int> kept;
  Future<int> sum = AddOnes(kept.GetFuture(), kLongChain);
  kept.SetValue(0);
  EXPECT_EQ(std::move(sum).Get(), kLongChain);

  Future<int> broken = AddOnes(Promise<int>().GetFuture(), kLongChain);
  EXPECT_THROW(std::move(broken).Get(), BrokenPromise);

  Promise<int> unwanted;
  AddOnes(unwanted.GetFuture(), kLongChain);
  unwanted.SetValue(0);

  EXPECT_EQ(CountDown(kLongChain).Get(), 0);

  Promise<int> first;
  Future<int> last = first.GetFuture();
  for (int i = 0; i < kLongChain; ++i) last = AddOne(std::move(last));
  first.SetValue(0);
  EXPECT_EQ(std::move(last).Get(), kLongChain);
}

TEST(Future, LongChainsKeepAPlainThreadsStackFlat) { ExpectLongChainsToKeepTheStackFlat(); }

TEST(Coroutine, StartsAtOnceAndDestroysItsParametersBeforeItIsReady) {
  const auto parameter = std::make_shared<int>(0);
  const auto count = [](std::shared_ptr<int> steps, Future<> gate) -> Future<Status> {
    ++*steps;
    co_await std::move(gate);
    ++*steps;
    co_return {};
  };
  Promise<> gate;
  Future<bool> released = count(parameter, gate.GetFuture()).Then([&](const Status& status) {
    return status.ok() && parameter.use_count() == 1;
  });
  EXPECT_EQ(*parameter, 1);
  gate.SetValue();
  EXPECT_EQ(*parameter, 2);
  EXPECT_TRUE(std::move(released).Get());
}

TEST(Coroutine, PassesOnAnAwaitedException) {
  EXPECT_EQ(WhatThrows(AddOne(MakeFailedFuture<int>(Error("awaited")))), "awaited");
}

TEST(WhenAll, KeepsTheOrderGiven) {
  Promise<int> slow;
  std::vector<Future<int>> futures;
  futures.push_back(slow.GetFuture());
  futures.push_back(MakeReadyFuture(2));
  Future<std::vector<int>> all = WhenAll(std::move(futures));
  EXPECT_FALSE(all.ready());
  slow.SetValue(1);
  EXPECT_EQ(std::move(all).Get(), (std::vector{1, 2}));
  EXPECT_TRUE(WhenAll(std::vector<Future<>>()).ready());
}

TEST(WhenAll, MixesTypes) {
  const auto [number, nothing, pointer] =
      WhenAll(MakeReadyFuture(1), MakeReadyFuture(), MakeReadyFuture(std::make_unique<int>(3))).Get();
  EXPECT_EQ(number, 1);
  EXPECT_EQ(*pointer, 3);
}

TEST(WhenAll, WaitsForTheRestAfterAnException) {
  Promise<int> slow;
  auto all = WhenAll(MakeFailedFuture(Error("early")), slow.GetFuture());
  EXPECT_FALSE(all.ready());
  slow.SetValue(1);
  EXPECT_EQ(WhatThrows(std::move(all)), "early");
}

TEST(WhenAny, GivesTheFirstAndLeavesTheOthersUsable) {
  Promise<int> slow;
  Promise<int> fast;
  Future<WhenAnyResult<int>> any = WhenAny(slow.GetFuture(), fast.GetFuture());
  EXPECT_FALSE(any.ready());
  fast.SetValue(2);
  WhenAnyResult<int> result = std::move(any).Get();
  EXPECT_EQ(result.index, 1);
  Future<int> loser = AddOne(std::move(result.futures[0]));
  EXPECT_EQ(std::move(result).Get(), 2);
  slow.SetValue(10);
  EXPECT_EQ(std::move(loser).Get(), 11);
}

TEST(WhenAny, PrefersTheLowestReadyIndexAndRefusesNone) {
  EXPECT_EQ(WhenAny(MakeReadyFuture(), MakeReadyFuture()).Get().index, 0);
  EXPECT_THROW(WhenAny(std::vector<Future<int>>()).Get(), std::invalid_argument);
}

class FutureTest : public EveryModel {
 protected:
  const std::unique_ptr<Runtime> runtime_ = StartRuntime();
};
TRPC_ON_EVERY_MODEL(FutureTest);

TEST_P(FutureTest, LongChainsKeepATasksStackFlat) { RunOn(*runtime_, ExpectLongChainsToKeepTheStackFlat); }

TEST_P(FutureTest, TimedWaitLeavesTheFutureUsable) {
  const auto check = [this] {
    Promise<int> promise;
    Future<int> future = promise.GetFuture();
    EXPECT_FALSE(future.WaitFor(1ms));
    Spawn(*runtime_, [promise = std::move(promise)]() mutable { promise.SetValue(5); });
    EXPECT_TRUE(future.WaitFor(1h));
    EXPECT_EQ(std::move(future).Get(), 5);
  };
  check();
  RunOn(*runtime_, check);
}

TEST_P(FutureTest, ContinuationOfAReadyFutureIsATaskOfItsOwn) {
  RunOn(*StartRuntime(1), [] {
    bool ran = false;
    Future<> done = MakeReadyFuture().Then([&] { ran = true; });
    EXPECT_FALSE(ran);
    std::move(done).Get();
    EXPECT_TRUE(ran);
  });
}

struct Place {
  static Place Here() { return {Executor::Current(), gettid()}; }
  Executor* executor;
  pid_t thread;
};

Future<Place> PlaceAfter(Future<> future) {
  co_await std::move(future);
  co_return Place::Here();
}

TEST_P(FutureTest, ContinuationRunsWhereItWasAttached) {
  const std::unique_ptr<Runtime> other = test::StartRuntime(ModelKind::kMerge, 1);
  for (size_t thread = 0; thread < runtime_->concurrency(); ++thread) {
    Promise<> for_then;
    Promise<> for_coroutine;
    Place attached{};
    std::vector<Future<Place>> resumed;
    RunOn(runtime_->thread(thread), [&] {
      attached = Place::Here();
      resumed.push_back(for_then.GetFuture().Then(Place::Here));
      resumed.push_back(PlaceAfter(for_coroutine.GetFuture()));
    });
    for_then.SetValue();
    RunOn(*other, [&] { for_coroutine.SetValue(); });
    for (const Place& place : WhenAll(std::move(resumed)).Get()) {
      EXPECT_EQ(place.executor, attached.executor);
      EXPECT_TRUE(IsFiber() || IsActor() || place.thread == attached.thread);
    }
  }
}

TEST_P(FutureTest, ContinuationFromAPlainThreadRunsWhereTheFutureIsCompleted) {
  Promise<> promise;
  Future<Executor*> where = promise.GetFuture().Then(Executor::Current);
  Executor* completer = nullptr;
  RunOn(*runtime_, [&] {
    completer = Executor::Current();
    promise.SetValue();
  });
  EXPECT_EQ(std::move(where).Get(), completer);
}

TEST_P(FutureTest, CompletionMayRaceWithEveryWayOfConsuming) {
  const std::unique_ptr<Runtime> producers = StartRuntime();
  RunOn(*runtime_, [&] {
    for (int i = 0; i < 300; ++i) {
      const auto produce = [&] { return Spawn(*producers, [i] { return std::make_unique<int>(i); }); };
      produce();
      EXPECT_EQ(produce().Then([](auto value) { return *value; }).Get(), i);
      EXPECT_EQ(*WhenAny(produce(), produce(), produce()).Get().Get(), i);

      auto polled = produce();
      polled.WaitFor(i * 200ns);
      EXPECT_EQ(*std::move(polled).Get(), i);

      const auto timed = WithTimeout(produce(), i * 200ns, *producers).Get();
      EXPECT_TRUE(timed.ok() ? **timed == i : timed.status().code() == StatusCode::kDeadlineExceeded);
    }
  });
}

TEST_P(FutureTest, DelayIsNeverEarly) {
  const auto sleep = []() -> Future<> { co_await Delay(5ms); };
  const TimePoint start = Clock::now();
  Spawn(*runtime_, sleep).Get();
  Delay(5ms, *runtime_).Get();
  EXPECT_GE(Clock::now() - start, 10ms);
}

TEST_P(FutureTest, StoppingRuntimeWaitsForAPendingDelay) {
  Future<> delay = Delay(20ms, *StartRuntime());
  EXPECT_TRUE(delay.ready());
}

TEST_P(FutureTest, DroppedDelayDoesNotHoldTheRuntime) {
  Delay(1h, *runtime_);
  RunOn(*runtime_, [] { Delay(Duration::max()); });
  EXPECT_TRUE(runtime_->WaitUntilIdle(After(1min)));
}

TEST_P(FutureTest, TimeoutGivesDeadlineExceededInTheSimplestType) {
  Promise<int> number;
  Promise<Result<int>> result;
  Promise<Status> status;
  Promise<> nothing;
  const Result<int> from_number = WithTimeout(number.GetFuture(), 1ms, *runtime_).Get();
  EXPECT_EQ(from_number.status().code(), StatusCode::kDeadlineExceeded);
  RunOn(*runtime_, [&] {
    const Result<int> from_result = WithTimeout(result.GetFuture(), 1ms).Get();
    EXPECT_EQ(from_result.status().code(), StatusCode::kDeadlineExceeded);
    EXPECT_EQ(WithTimeout(status.GetFuture(), -1s).Get().code(), StatusCode::kDeadlineExceeded);
    EXPECT_EQ(WithDeadline(nothing.GetFuture(), Clock::now()).Get().code(), StatusCode::kDeadlineExceeded);
  });
  EXPECT_TRUE(runtime_->WaitUntilIdle(After(1min)));
  number.SetValue(1);
}

TEST_P(FutureTest, TimeoutPassesOnWhatArrivesInTime) {
  RunOn(*runtime_, [] {
    EXPECT_EQ(*WithTimeout(Spawn([] { return 4; }), 1h).Get(), 4);
    EXPECT_TRUE(WithTimeout(Delay(1ms), 1h).Get().ok());
    const auto refuse = []() -> Result<int> { return Status(StatusCode::kNotFound, "no such row"); };
    EXPECT_EQ(WithTimeout(Spawn(refuse), 1h).Get().status().code(), StatusCode::kNotFound);
    EXPECT_EQ(WhatThrows(WithTimeout(MakeFailedFuture(Error("in time")), 0s)), "in time");
  });
  EXPECT_TRUE(runtime_->WaitUntilIdle(After(1min)));
}

TEST_P(FutureTest, SpawnedTaskGivesItsResultOrException) {
  EXPECT_EQ(Spawn(*runtime_, [] { return Spawn([] { return 6; }).Get() * 7; }).Get(), 42);
  EXPECT_EQ(WhatThrows(Spawn(*runtime_, [] { throw std::runtime_error("spawned"); })), "spawned");
}

TEST_P(FutureTest, SpawnedCoroutineKeepsItsCapturesUntilItEnds) {
  const auto captured = std::make_shared<int>();
  Future<bool> kept = Spawn(*runtime_, [captured]() -> Future<bool> {
    co_await Delay(1ms);
    co_return captured.use_count() > 1;
  });
  EXPECT_TRUE(std::move(kept).Get());
  EXPECT_EQ(captured.use_count(), 1);
}

TEST_P(FutureTest, DetachedTaskRunsAndItsExceptionIsLogged) {
  testing::internal::CaptureStderr();
  Spawn(*runtime_, [] {
    SleepFor(1ms);
    throw std::runtime_error("nobody joined");
  });
  EXPECT_TRUE(runtime_->WaitUntilIdle(After(1min)));
  EXPECT_NE(testing::internal::GetCapturedStderr().find("nobody joined"), std::string::npos);
}

TEST_P(FutureTest, OneWorkerSpawnsAndJoinsAHundredThousandTasks) {
  RunOn(*StartRuntime(1), [] {
    constexpr size_t kTasks = 100'000;
    std::vector<Future<size_t>> tasks;
    tasks.reserve(kTasks);
    for (size_t i = 0; i < kTasks; ++i) tasks.push_back(Spawn([i] { return i; }));
    size_t sum = 0;
    for (Future<size_t>& task : tasks) sum += std::move(task).Get();
    EXPECT_EQ(sum, kTasks * (kTasks - 1) / 2);
  });
}

}  // namespace
}  // namespace trpc::test
