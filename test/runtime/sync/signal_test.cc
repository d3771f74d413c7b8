#include <array>
#include <atomic>
#include <string>

#include "test/runtime/sync/parties.h"
#include "trpc/runtime/sync/barrier.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/fiber_local.h"
#include "trpc/runtime/sync/latch.h"
#include "trpc/runtime/sync/semaphore.h"

namespace trpc::test {
namespace {

TEST(CountDeathTest, CountOutOfRangeAborts) {
  EXPECT_DEATH(Latch(1).count_down(2), "past zero");
  EXPECT_DEATH(Semaphore(Semaphore::max()).release(), "out of range");
  EXPECT_DEATH(Barrier(0).arrive_and_wait(), "does not expect");
}

class SemaphoreTest : public PartiesTest {};
TRPC_ON_EVERY_MODEL(SemaphoreTest);

TEST_P(SemaphoreTest, PermitsGoToTheOldestWaitersAndTheRestAreKept) {
  Semaphore semaphore(1);
  Semaphore served(0);
  std::string order;
  const auto acquire = [&](char name) {
    return [&, name] {
      semaphore.acquire();
      order += name;
      served.release();
    };
  };
  RunInTurn({acquire('a'), acquire('b'), acquire('c'), [&] {
               semaphore.release();
               EXPECT_FALSE(semaphore.try_acquire());
               served.acquire();
               served.acquire();
               EXPECT_FALSE(served.try_acquire_for(kShort));
               semaphore.release(2);
             }});
  EXPECT_EQ(order, "abc");
  EXPECT_TRUE(semaphore.try_acquire());
  EXPECT_FALSE(semaphore.try_acquire());
}

TEST_P(SemaphoreTest, NoPermitIsLostOrMadeWhileTimeoutsRaceReleases) {
  Semaphore semaphore(2);
  std::atomic<int> inside = 0;
  RunMixed(8, [&](size_t party) {
    Dice dice(party);
    for (int i = 0; i < 300; ++i) {
      if (!semaphore.try_acquire_for(dice.Timeout())) semaphore.acquire();
      EXPECT_LE(++inside, 2);
      dice.Dawdle();
      --inside;
      semaphore.release();
    }
  });
  EXPECT_TRUE(semaphore.try_acquire());
  EXPECT_TRUE(semaphore.try_acquire());
  EXPECT_FALSE(semaphore.try_acquire());
}

TEST_P(SemaphoreTest, MayBeDestroyedOnceAcquired) {
  DestroyAfterEachWait([] { return std::make_unique<Semaphore>(0); }, [](Semaphore& semaphore) { semaphore.release(); },
                       [](Semaphore& semaphore) { EXPECT_TRUE(semaphore.try_acquire_for(kLong)); });
}

class LatchTest : public PartiesTest {};
TRPC_ON_EVERY_MODEL(LatchTest);

TEST_P(LatchTest, OpensOnlyAtZero) {
  Latch latch(3);
  RunInTurn({[&] { EXPECT_TRUE(latch.wait_for(kLong)); },
             [&] {
               latch.count_down(2);
               EXPECT_FALSE(latch.wait_for(kShort));
               EXPECT_FALSE(latch.try_wait());
               latch.count_down();
             }});
  EXPECT_TRUE(latch.try_wait());
}

TEST_P(LatchTest, EachPartySeesWhatAllDidBeforeArriving) {
  constexpr size_t kParties = 16;
  Latch latch(kParties);
  std::array<bool, kParties> arrived{};
  RunMixed(kParties, [&](size_t party) {
    arrived.at(party) = true;
    latch.arrive_and_wait();
    for (const bool other : arrived) EXPECT_TRUE(other);
  });
}

TEST_P(LatchTest, MayBeDestroyedOnceSeenOpen) {
  DestroyAfterEachWait([] { return std::make_unique<Latch>(1); }, [](Latch& latch) { latch.count_down(); },
                       [](Latch& latch) {
                         while (!latch.wait_for(std::chrono::microseconds(1))) Yield();
                         EXPECT_TRUE(latch.try_wait());
                       });
}

class EventTest : public PartiesTest {};
TRPC_ON_EVERY_MODEL(EventTest);

TEST_P(EventTest, SetEndsEveryWaitEvenIfResetFollows) {
  Event event;
  const Party wait = [&] { EXPECT_TRUE(event.WaitFor(kLong)); };
  RunInTurn({wait, wait, [&] {
               event.Set();
               event.Wait();
               event.Reset();
               EXPECT_FALSE(event.WaitUntil(After(kShort)));
             }});
  EXPECT_FALSE(event.IsSet());
}

TEST_P(EventTest, WaiterThatTimesOutLeavesItsNeighboursQueued) {
  Event event;
  const Party wait = [&] { EXPECT_TRUE(event.WaitFor(kLong)); };
  RunInTurn({wait,
             [&] {
               EXPECT_FALSE(event.WaitFor(10 * kShort));
               event.Set();
             },
             wait});
}

TEST_P(EventTest, MayBeDestroyedOnceSeenSet) {
  DestroyAfterEachWait([] { return std::make_unique<Event>(); }, [](Event& event) { event.Set(); },
                       [](Event& event) { EXPECT_TRUE(event.WaitFor(kLong)); });
}

class BarrierTest : public PartiesTest {};
TRPC_ON_EVERY_MODEL(BarrierTest);

TEST_P(BarrierTest, CompletionRunsBetweenPhasesWhileTimeoutsRaceThem) {
  constexpr size_t kParties = 8;
  int phase = 0;
  std::array<int, kParties> reached{};
  Barrier barrier(kParties, [&] {
    ++phase;
    Yield();
    for (const int party_phase : reached) EXPECT_EQ(party_phase, phase);
  });
  RunMixed(kParties, [&](size_t party) {
    Dice dice(party);
    for (int i = 1; i <= 100; ++i) {
      reached.at(party) = i;
      const Barrier::arrival_token arrival = barrier.arrive();
      if (!barrier.wait_for(arrival, dice.Timeout())) barrier.wait(arrival);
      EXPECT_EQ(phase, i);
    }
  });
}

TEST_P(BarrierTest, PartyThatDropsIsNotAwaitedAgain) {
  int phases = 0;
  Barrier barrier(8, [&] { ++phases; });
  RunMixed(8, [&](size_t party) {
    for (size_t i = 0; i < party; ++i) barrier.arrive_and_wait();
    barrier.arrive_and_drop();
  });
  EXPECT_EQ(phases, 8);
}

TEST_P(BarrierTest, MayBeDestroyedOnceThePhaseEnds) {
  DestroyAfterEachWait([] { return std::make_unique<Barrier>(2); }, [](Barrier& barrier) { barrier.arrive_and_drop(); },
                       [](Barrier& barrier) { EXPECT_TRUE(barrier.wait_for(barrier.arrive(), kLong)); });
}

class FiberLocalTest : public PartiesTest {};
TRPC_ON_EVERY_MODEL(FiberLocalTest);

TEST_P(FiberLocalTest, ValueFollowsItsTaskAcrossWaits) {
  static constinit FiberLocal<size_t> local;
  Barrier barrier(16);
  RunMixed(16, [&](size_t party) {
    size_t& value = *local;
    for (size_t i = 0; i < 50; ++i) {
      EXPECT_EQ(*local, party * i);
      value += party;
      barrier.arrive_and_wait();
    }
  });
}

TEST_P(FiberLocalTest, ValuesEndWithTheirTaskNewestFirst) {
  const FiberLocal<std::shared_ptr<void>> first;
  const FiberLocal<std::shared_ptr<void>> second;
  std::string ended;
  const Party party = [&] {
    EXPECT_EQ(*first, nullptr);
    first->reset(&ended, [&](void*) { ended += '1'; });
    second->reset(&ended, [&](void*) { ended += '2'; });
  };
  RunInTurn({party, party});
  std::thread(party).join();
  EXPECT_EQ(ended, "212121");
}

TEST_P(FiberLocalTest, DestructorMayWaitAndUseAnotherValue) {
  const FiberLocal<std::shared_ptr<void>> outer;
  const FiberLocal<std::shared_ptr<void>> inner;
  int ended = 0;
  const Party party = [&] {
    outer->reset(&ended, [&](void*) {
      Yield();
      inner->reset(&ended, [&](void*) { ++ended; });
    });
  };
  RunInTurn({party});
  std::thread(party).join();
  EXPECT_EQ(ended, 2);
}

TEST(FiberLocalReuseTest, NewVariableAtAnOldAddressStartsAfresh) {
  for (int i = 0; i < 2; ++i) {
    const FiberLocal<int> local;
    EXPECT_EQ(++*local, 1);
  }
}

}  // namespace
}  // namespace trpc::test
