// The queues and the sleep/wake protocols under real threads. The seeds fix the operations, and the machine their
// order.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <random>
#include <thread>
#include <vector>

#include "test/support/every_model.h"
#include "test/support/patience.h"
#include "trpc/runtime/internal/local_queue.h"
#include "trpc/runtime/internal/shared_queue.h"
#include "trpc/runtime/internal/sleepers.h"
#include "trpc/runtime/internal/waiter.h"
#include "trpc/runtime/sync/latch.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using internal::LocalQueue;
using internal::Sleepers;

class Dice {
 public:
  explicit Dice(size_t seed) : engine_(seed + 1) {}
  size_t Below(size_t limit) { return engine_() % limit; }
  void Dawdle(Duration longest) {
    for (const TimePoint end = After(Duration(Below(longest.count()))); Clock::now() < end;) internal::CpuRelax();
  }

 private:
  std::minstd_rand engine_;
};

// Plain fields, so that ThreadSanitizer checks that a queue orders what goes through it.
struct Ticket final : Task {
  void Run() noexcept override { ++runs; }
  size_t number = 0;
  int runs = 0;
};

// Gives out tickets in order.
class Roll {
 public:
  explicit Roll(size_t size) : tickets_(size) {}

  bool empty() const { return next_ == tickets_.size(); }
  TaskList Take(size_t most) {
    TaskList taken;
    for (; !empty() && taken.size() < most; ++next_) {
      tickets_[next_].number = next_ + 1;
      taken.Push(tickets_[next_]);
    }
    return taken;
  }
  bool EachRanOnce() const {
    return std::ranges::all_of(tickets_, [](const Ticket& ticket) { return ticket.runs == 1; });
  }

 private:
  std::vector<Ticket> tickets_;
  size_t next_ = 0;
};

size_t Punch(Task& task) {
  task.Run();
  return static_cast<Ticket&>(task).number;
}

// Returns how many tasks the thieves took.
template <size_t kCapacity>
size_t StressLocalQueue(size_t seed, size_t thief_count) {
  Roll roll(20'000);
  LocalQueue<kCapacity> queue(thief_count > 0);
  std::atomic<size_t> stolen = 0;
  Latch ready(static_cast<ptrdiff_t>(thief_count) + 1);
  std::vector<std::jthread> thieves;
  thieves.reserve(thief_count);
  for (size_t thief = 0; thief < thief_count; ++thief) {
    thieves.emplace_back([&, dice = Dice(seed + thief + 1)](const std::stop_token& stop) mutable {
      ready.arrive_and_wait();
      while (!stop.stop_requested()) {
        if (dice.Below(8) == 0) queue.Age();
        if (dice.Below(2) == 0 && !queue.overdue()) continue;
        TaskList tasks = queue.Steal();
        stolen.fetch_add(tasks.size(), std::memory_order_relaxed);
        for (size_t last = 0; !tasks.empty();) {
          const size_t number = Punch(*tasks.Pop());
          EXPECT_LT(std::exchange(last, number), number);
        }
      }
    });
  }
  ready.arrive_and_wait();
  Dice dice(seed);
  for (size_t last = 0; !roll.empty() || !queue.empty();) {
    TaskList tasks = roll.Take(dice.Below(2) == 0 ? 1 : dice.Below(2 * kCapacity + 2));
    if (tasks.size() == 1) {
      queue.Push(*tasks.Pop());
    } else {
      queue.Push(tasks);
    }
    for (size_t pops = dice.Below(2 * kCapacity + 3); pops > 0; --pops) {
      Task* task = queue.Pop();
      if (task == nullptr) {
        EXPECT_TRUE(queue.empty());
        break;
      }
      const size_t number = Punch(*task);
      EXPECT_LT(std::exchange(last, number), number);
    }
  }
  thieves.clear();
  EXPECT_TRUE(roll.EachRanOnce()) << "capacity " << kCapacity << ", seed " << seed;
  return stolen;
}

TEST(LocalQueueTest, KeepsItsOrderThroughSpills) {
  StressLocalQueue<1>(1, 0);
  StressLocalQueue<4>(2, 0);
}

TEST(LocalQueueTest, GivesEachTaskOnceToTheOwnerOrAThief) {
  for (const auto stress : {StressLocalQueue<1>, StressLocalQueue<2>, StressLocalQueue<8>}) {
    size_t stolen = 0;
    const TimePoint end = After(kPatience);
    for (size_t seed = 0; (seed < 3 || stolen < 1000) && !HasPassed(end); ++seed) stolen += stress(10 * seed, 2);
    EXPECT_GT(stolen, 0U);
  }
}

TEST(LocalQueueTest, TaskIsOverdueAfterAWholePeriod) {
  Ticket early;
  Ticket late;
  LocalQueue<4> queue(true);
  queue.Push(early);
  queue.Age();
  queue.Push(late);
  EXPECT_FALSE(queue.overdue());
  queue.Age();
  EXPECT_TRUE(queue.overdue());
  EXPECT_EQ(queue.Steal().Pop(), &early);
  EXPECT_FALSE(queue.overdue());
}

TEST(SharedQueueTest, GivesEachTaskOnceWhoeverPushesAndPops) {
  internal::SharedQueue queue;
  std::vector<Roll> rolls(4, Roll(20'000));
  std::vector<std::jthread> threads;
  threads.reserve(rolls.size());
  for (Roll& roll : rolls) {
    threads.emplace_back([&, dice = Dice(threads.size())]() mutable {
      while (!roll.empty() || !queue.empty()) {
        TaskList pushed = roll.Take(dice.Below(4));
        queue.Push(pushed);
        const size_t most = 1 + dice.Below(3);
        TaskList popped = queue.Pop(most);
        EXPECT_LE(popped.size(), most);
        while (Task* task = popped.Pop()) task->Run();
      }
    });
  }
  threads.clear();
  EXPECT_TRUE(std::ranges::all_of(rolls, &Roll::EachRanOnce));
}

// Threads that follow a worker's protocol, and sleep with no timeout. A job keeps its thread until the whole round has
// begun, so every job of a round needs a wake-up of its own.
class Crew {
 public:
  static constexpr size_t kSize = 3;

  explicit Crew(internal::Poller* poller) : sleepers_(poller, kSize) {
    for (size_t index = 0; index < kSize; ++index) threads_.emplace_back(&Crew::Work, this, index);
  }
  ~Crew() {
    stopping_ = true;
    sleepers_.WakeAll();
  }

  // Whether all the jobs began.
  bool Share(size_t jobs, Dice& dice) {
    const Latch& begun = rounds_.emplace_back(static_cast<ptrdiff_t>(jobs));
    begun_ = &rounds_.back();
    for (; jobs > 0; --jobs) {
      dice.Dawdle(10us);
      ++shared_;
      sleepers_.WakeOne();
    }
    return begun.wait_for(kPatience);
  }
  bool Pin(size_t index) {
    const Latch& begun = rounds_.emplace_back(1);
    members_.at(index).pinned = &rounds_.back();
    sleepers_.Wake(members_.at(index).bed);
    return begun.wait_for(kPatience);
  }

 private:
  struct Member {
    Sleepers::Bed bed;
    std::atomic<Latch*> pinned = nullptr;
  };

  bool TakeShared() {
    for (size_t jobs = shared_; jobs > 0;) {
      if (shared_.compare_exchange_weak(jobs, jobs - 1)) return true;
    }
    return false;
  }

  void Work(size_t index) {
    Member& self = members_.at(index);
    const auto has_work = [&] { return shared_ > 0 || self.pinned != nullptr || stopping_; };
    for (Dice dice(index); !stopping_; dice.Dawdle(5us)) {
      if (dice.Below(4) == 0) sleepers_.Poll(self.bed);
      if (Latch* begun = self.pinned.exchange(nullptr)) {
        begun->count_down();
      } else if (TakeShared()) {
        if (shared_ > 0) sleepers_.WakeOne();
        Latch& round = *begun_;
        round.count_down();
        EXPECT_TRUE(round.wait_for(kPatience));
      } else {
        sleepers_.Sleep(self.bed, has_work, kNever);
      }
    }
  }

  Sleepers sleepers_;
  std::array<Member, kSize> members_;
  std::deque<Latch> rounds_;
  std::atomic<Latch*> begun_ = nullptr;
  std::atomic<size_t> shared_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::jthread> threads_;
};

constexpr int kCrewRounds = 2000;

TEST(SleepersTest, LoseNoWakeUpInAPoller) {
  const std::unique_ptr<internal::Poller> poller = *internal::Poller::Create();
  Crew crew(poller.get());
  Dice dice(7);
  for (int round = 0; round < kCrewRounds; ++round) ASSERT_TRUE(crew.Share(1 + dice.Below(Crew::kSize), dice)) << round;
}

TEST(SleepersTest, LoseNoWakeUpOnFutexes) {
  Crew crew(nullptr);
  Dice dice(8);
  for (int round = 0; round < kCrewRounds; ++round) {
    ASSERT_TRUE(crew.Share(1 + dice.Below(Crew::kSize), dice)) << round;
    if (dice.Below(2) == 0) {
      ASSERT_TRUE(crew.Pin(dice.Below(Crew::kSize))) << round;
    }
  }
}

void RaceTimeoutsAgainstWakes(Runtime& runtime, size_t seed) {
  Dice dice(seed);
  for (int round = 1; round <= 300; ++round) {
    // On the heap, so that AddressSanitizer sees any use after the park has returned.
    const auto waiter = std::make_unique<internal::Waiter>();
    int message = 0;
    PostTo(runtime.thread(dice.Below(runtime.concurrency())),
           [&message, round, wakes = waiter.get(), own = Dice(dice.Below(1'000'000))]() mutable {
             own.Dawdle(60us);
             message = round;
             wakes->Wake();
           });
    for (;;) {
      const TimePoint deadline = dice.Below(4) == 0 ? kNever : After(dice.Below(60) * 1us);
      if (waiter->ParkUntil(deadline)) break;
      EXPECT_GE(Clock::now(), deadline);
    }
    EXPECT_EQ(message, round);
  }
}

class WaiterTest : public EveryModel {};
TRPC_ON_EVERY_MODEL(WaiterTest);

TEST_P(WaiterTest, TimeoutsThatRaceWakesLoseNoneAndInventNone) {
  const std::unique_ptr<Runtime> runtime = StartRuntime(3);
  for (size_t seed = 1; seed <= 3; ++seed) {
    PostTo(*runtime, [target = runtime.get(), seed] { RaceTimeoutsAgainstWakes(*target, seed); });
  }
  RaceTimeoutsAgainstWakes(*runtime, 0);
  runtime->WaitUntilIdle(kNever);
}

}  // namespace
}  // namespace trpc::test
