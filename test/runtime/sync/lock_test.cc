#include <mutex>
#include <shared_mutex>
#include <string>

#include "test/runtime/sync/parties.h"
#include "trpc/runtime/sync/condition_variable.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/mutex.h"
#include "trpc/runtime/sync/shared_mutex.h"

namespace trpc::test {
namespace {

TEST(TimeoutTest, TakesAnyDurationAndClock) {
  using std::chrono::hours;
  using std::chrono::system_clock;
  const TimePoint start = Clock::now();
  EXPECT_EQ(AnyDuration(hours::max()).FromNow(), kNever);
  EXPECT_EQ(AnyTimePoint(std::chrono::time_point<system_clock, hours>::max()).get(), kNever);
  EXPECT_GE(AnyDuration(std::chrono::duration<double>(1.5)).FromNow(), start + std::chrono::milliseconds(1500));
  EXPECT_TRUE(HasPassed(AnyDuration(hours::min()).FromNow()));
  EXPECT_TRUE(HasPassed(AnyTimePoint(system_clock::time_point::min()).get()));
  EXPECT_EQ(std::chrono::round<hours>(AnyTimePoint(system_clock::now() + hours(5)).get() - start), hours(5));
}

TEST(LockDeathTest, UnlockWithoutTheLockAborts) {
  EXPECT_DEATH(Mutex().unlock(), "not locked");
  SharedMutex mutex;
  const std::unique_lock lock(mutex);
  EXPECT_DEATH(mutex.unlock_shared(), "not locked that way");
}

class MutexTest : public PartiesTest {};
TRPC_ON_EVERY_MODEL(MutexTest);

TEST_P(MutexTest, WaitersParkAndGoInOrder) {
  Mutex mutex;
  std::string order;
  const auto append = [&](char name) {
    return [&, name] {
      const std::scoped_lock lock(mutex);
      order += name;
    };
  };
  mutex.lock();
  RunInTurn({append('a'), append('b'), append('c'), [&] { mutex.unlock(); }});
  EXPECT_EQ(order, "abc");
}

TEST_P(MutexTest, TimedLockGivesUpOnlyAtItsDeadline) {
  Mutex mutex;
  mutex.lock();
  RunInTurn({[&] { EXPECT_TRUE(std::unique_lock(mutex, kLong).owns_lock()); },
             [&] {
               EXPECT_FALSE(mutex.try_lock());
               const TimePoint deadline = After(kShort);
               EXPECT_FALSE(mutex.try_lock_until(deadline));
               EXPECT_GE(Clock::now(), deadline);
               mutex.unlock();
             }});
  EXPECT_TRUE(mutex.try_lock());
}

TEST_P(MutexTest, HolderThatRelocksAtOnceStarvesNobody) {
  Mutex mutex;
  bool served = false;
  RunInTurn({[&] {
               while (true) {
                 const std::scoped_lock lock(mutex);
                 if (served) return;
                 Yield();
               }
             },
             [&] {
               const std::scoped_lock lock(mutex);
               served = true;
             }});
  EXPECT_TRUE(served);
}

TEST_P(MutexTest, ExcludesWhileTimeoutsRaceUnlocks) {
  Mutex mutex;
  int count = 0;
  RunMixed(8, [&](size_t party) {
    Dice dice(party);
    for (int i = 0; i < 300; ++i) {
      while (!mutex.try_lock_for(dice.OneIn(4) ? Duration::max() : dice.Timeout())) dice.Dawdle();
      const int before = count;
      dice.Dawdle();
      count = before + 1;
      mutex.unlock();
    }
  });
  EXPECT_EQ(count, 8 * 300);
}

TEST_P(MutexTest, MayBeDestroyedByItsNextHolder) {
  DestroyAfterEachWait(
      [] {
        auto mutex = std::make_unique<Mutex>();
        mutex->lock();
        return mutex;
      },
      [](Mutex& mutex) { mutex.unlock(); }, [](Mutex& mutex) { EXPECT_TRUE(std::unique_lock(mutex, kLong)); });
}

class SharedMutexTest : public PartiesTest {};
TRPC_ON_EVERY_MODEL(SharedMutexTest);

TEST_P(SharedMutexTest, WaitingWriterGoesBeforeLaterReaders) {
  SharedMutex mutex;
  std::string order;
  const Party read = [&] {
    const std::shared_lock lock(mutex);
    order += 'r';
  };
  const Party write = [&] {
    const std::scoped_lock lock(mutex);
    order += 'W';
  };
  mutex.lock_shared();
  RunInTurn({read, write, read, read, write, [&] {
               EXPECT_FALSE(mutex.try_lock_shared());
               EXPECT_FALSE(mutex.try_lock());
               mutex.unlock_shared();
             }});
  EXPECT_EQ(order, "rWrrW");
}

TEST_P(SharedMutexTest, WriterThatGivesUpAdmitsTheReadersBehindIt) {
  SharedMutex mutex;
  const std::shared_lock first_reader(mutex);
  RunInTurn({[&] { EXPECT_FALSE(mutex.try_lock_for(10 * kShort)); },
             [&] { EXPECT_TRUE(std::shared_lock(mutex, kLong).owns_lock()); }});
}

TEST_P(SharedMutexTest, ReadersNeverSeeHalfAWrite) {
  SharedMutex mutex;
  int begun = 0;
  int finished = 0;
  RunMixed(8, [&](size_t party) {
    Dice dice(party);
    for (int i = 0; i < 100; ++i) {
      while (!mutex.try_lock_shared_for(dice.Timeout())) dice.Dawdle();
      dice.Dawdle();
      EXPECT_EQ(begun, finished);
      mutex.unlock_shared();

      while (!mutex.try_lock_for(dice.OneIn(4) ? Duration::max() : dice.Timeout())) dice.Dawdle();
      const int write = ++begun;
      dice.Dawdle();
      finished = write;
      mutex.unlock();
    }
  });
  EXPECT_EQ(finished, 8 * 100);
}

class ConditionVariableTest : public PartiesTest {
 protected:
  Mutex mutex_;
  ConditionVariable changed_;
};
TRPC_ON_EVERY_MODEL(ConditionVariableTest);

TEST_P(ConditionVariableTest, NotifiesTheOldestWaiterOrAll) {
  std::string woken;
  Event one_woke;
  const auto waiter = [&](char name) {
    return [&, name] {
      std::unique_lock lock(mutex_);
      changed_.wait(lock);
      woken += name;
      one_woke.Set();
    };
  };
  RunInTurn({waiter('a'), waiter('b'), waiter('c'), [&] {
               changed_.notify_one();
               one_woke.Wait();
               Yield();
               EXPECT_EQ(woken, "a");
               changed_.notify_all();
             }});
  EXPECT_EQ(woken.size(), 3U);
}

TEST_P(ConditionVariableTest, TimeoutReturnsWithTheLockHeld) {
  RunInTurn({[&] {
    changed_.notify_all();
    std::unique_lock lock(mutex_);
    EXPECT_EQ(changed_.wait_for(lock, kShort), std::cv_status::timeout);
    EXPECT_FALSE(changed_.wait_until(lock, std::chrono::system_clock::now() + kShort, [] { return false; }));
    EXPECT_TRUE(changed_.wait_for(lock, kLong, [] { return true; }));
    EXPECT_FALSE(mutex_.try_lock());
  }});
}

TEST_P(ConditionVariableTest, NoNotificationIsLostWhileTimeoutsRaceThem) {
  constexpr size_t kParties = 8;
  size_t turn = 0;
  RunMixed(kParties, [&](size_t party) {
    Dice dice(party);
    const auto my_turn = [&] { return turn % kParties == party; };
    for (int i = 0; i < 100; ++i) {
      std::unique_lock lock(mutex_);
      if (!changed_.wait_for(lock, dice.Timeout(), my_turn)) changed_.wait(lock, my_turn);
      ++turn;
      if (dice.OneIn(2)) lock.unlock();
      changed_.notify_all();
    }
  });
  EXPECT_EQ(turn, kParties * 100);
}

}  // namespace
}  // namespace trpc::test
