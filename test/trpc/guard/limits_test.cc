// The limiters, the shedder and the memory budget, on a clock that the test moves.

#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <list>
#include <queue>
#include <vector>

#include "trpc/internal/overload/arrivals.h"
#include "trpc/internal/overload/limiter.h"
#include "trpc/internal/overload/memory_budget.h"
#include "trpc/internal/overload/shedder.h"

namespace trpc::internal {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kStart(1h);
constexpr size_t kMiB = size_t{1} << 20;

std::unique_ptr<Limiter> NewLimiter(std::string_view text) {
  return Limiter::Make(*Scalar<LimiterConfig>::Parse(text));
}

int Admitted(Limiter& limiter, int offered, TimePoint now) {
  int admitted = 0;
  for (int i = 0; i < offered; ++i) admitted += limiter.Acquire(now).ok() ? 1 : 0;
  return admitted;
}

TEST(LimiterTest, IsWrittenInAnyCaseAndSpacing) {
  EXPECT_EQ(Scalar<LimiterConfig>::Print(*Scalar<LimiterConfig>::Parse(" Default ( 7 ) ")), "seconds(7)");
  for (const char* bad : {"seconds", "seconds(", "seconds()", "seconds(0)", "seconds(-1)", "smoth(1)", "(1)", "7"}) {
    EXPECT_FALSE(Scalar<LimiterConfig>::Parse(bad).ok()) << bad;
  }
}

TEST(LimiterTest, SecondsStartsAfreshEachSecond) {
  const auto limiter = NewLimiter("seconds(10)");
  EXPECT_EQ(Admitted(*limiter, 15, kStart + 900ms), 10);
  EXPECT_EQ(Admitted(*limiter, 15, kStart + 999ms), 0);
  EXPECT_EQ(Admitted(*limiter, 15, kStart + 1s), 10);
  EXPECT_EQ(Admitted(*limiter, 15, kStart + 1h), 10);
}

TEST(LimiterTest, SmoothHoldsInEverySpanOfASecond) {
  const auto limiter = NewLimiter("smooth(10)");
  EXPECT_EQ(Admitted(*limiter, 4, kStart + 500ms), 4);
  EXPECT_EQ(Admitted(*limiter, 15, kStart + 909ms), 6);
  EXPECT_EQ(Admitted(*limiter, 15, kStart + 1100ms), 0);
  EXPECT_EQ(Admitted(*limiter, 15, kStart + 1908ms), 4);
  limiter->Refund(kStart + 1908ms);
  EXPECT_EQ(Admitted(*limiter, 15, kStart + 1910ms), 7);
}

// Calls queue inside the handler, for a resource that serves one each millisecond.
TEST(LimiterTest, AdaptiveKeepsAWaitingHandlersCallsWithinTheirDeadlines) {
  const auto limiter = NewLimiter("adaptive(100000)");
  std::queue<TimePoint> inside;
  int in_time = 0;
  for (TimePoint now = kStart; now < kStart + 10s; now += 1ms) {
    for (int i = Admitted(*limiter, 5, now); i > 0; --i) inside.push(now);
    ASSERT_FALSE(inside.empty());
    limiter->Release({inside.front(), now, inside.front() + 100ms});
    in_time += now < inside.front() + 100ms ? 1 : 0;
    inside.pop();
  }
  EXPECT_GT(in_time, 9000);
}

// One worker with a queue. A caller learns of a reply 5 ms after it is made.
struct Simulation {
  struct Call {
    TimePoint arrival;
    Duration patience;
    Duration cost = 1ms;
  };

  // Runs until `end`, or one call further. `on_end` hears of each call that ends.
  void RunUntil(TimePoint end, const std::function<void()>& on_end = [] {}) {
    for (; !queue.empty() && now < end; queue.pop_front(), on_end()) {
      const auto [arrival, patience, cost] = queue.front();
      now = std::max(now, arrival);
      const bool queued = now - arrival >= Shedder::Exempt(patience);
      if (now >= arrival + patience) {
        shedder.NoteLoss(patience, now);
        ++late;
      } else if (queued && shedder.Refuses(arrival, patience, now)) {
        ++refused;
      } else {
        longest_wait = std::max(longest_wait, now - arrival);
        now += cost;
        if (queued) shedder.NoteCost(cost);
        if (queued && now >= arrival + patience) shedder.NoteLoss(patience, now);
        ++(now + 5ms < arrival + patience ? served : late);
      }
    }
  }
  void Offer(Duration length, Duration interval, Duration patience, Duration cost = 1ms) {
    for (TimePoint at = now; at < now + length; at += interval) queue.push_back({at, patience, cost});
  }

  Shedder shedder;
  std::deque<Call> queue;
  TimePoint now = kStart;
  int served = 0;
  int refused = 0;
  int late = 0;
  Duration longest_wait{};
};

TEST(ShedderTest, KeepsNearlyAllTheCapacityUnderOverload) {
  for (const Duration patience : {30ms, 100ms, 1000ms}) {
    for (const Duration interval : {200us, 800us}) {
      Simulation server;
      server.Offer(10s, interval, patience);
      server.RunUntil(kStart + 10s);
      EXPECT_GT(server.served, 9500) << patience.count() << " " << interval.count();
    }
  }
}

TEST(ShedderTest, LeavesRoomForASlowHandler) {
  Simulation server;
  server.Offer(20s, 12ms, 100ms, 60ms);
  server.RunUntil(kStart + 20s);
  EXPECT_GT(server.served, 20'000 / 60 * 9 / 10);
}

TEST(ShedderTest, WorksInAProcessThatIsPausedHalfTheTime) {
  Simulation server;
  server.Offer(20s, 200us, 1s);
  for (; server.now < kStart + 20s; server.now += 50ms) server.RunUntil(server.now + 50ms);
  EXPECT_GT(server.served, 9000);
}

TEST(ShedderTest, KeepsTheQueueShortUnderPatientCallersAndThenForgets) {
  Simulation server;
  server.Offer(10s, 200us, 5s);
  server.RunUntil(kNever);
  EXPECT_LT(server.now, kStart + 10500ms);

  server.now += 1s;
  server.refused = 0;
  server.queue.assign(4000, {server.now, 5s});
  server.RunUntil(kNever);
  EXPECT_EQ(server.refused, 0);
}

TEST(ShedderTest, ServesAllOfABurstThatFits) {
  Simulation server;
  server.queue.assign(2000, {kStart, 1s});
  server.RunUntil(kNever);
  EXPECT_GE(server.served, 990);
}

TEST(ShedderTest, DeepPipelineGetsOverAStall) {
  Simulation server;
  const auto replace = [&server] { server.queue.push_back({server.now, 100ms}); };
  server.queue.assign(80, {kStart, 100ms});
  server.RunUntil(kStart + 2s, replace);
  EXPECT_EQ(server.refused + server.late, 0);

  for (int stall = 0; stall < 8; ++stall) {
    server.now += 20ms;
    server.RunUntil(server.now + 2ms, replace);
  }
  server.RunUntil(kStart + 4s, replace);
  EXPECT_GT(server.refused, 0);
  server.refused = server.late = 0;
  server.RunUntil(kStart + 6s, replace);
  EXPECT_EQ(server.refused + server.late, 0);
}

TEST(ShedderTest, ImpatientCallersGetNobodyElseRefused) {
  Shedder shedder;
  for (TimePoint now = kStart; now < kStart + 2s; now += 1ms) {
    shedder.NoteLoss(10ms, now);
    ASSERT_FALSE(shedder.Refuses(now - 900ms, 1s, now));
  }
}

TEST(ArrivalsTest, GiveEachByteTheTimeOfItsRead) {
  Arrivals arrivals(100, kStart);
  arrivals.Add(100, kStart + 5ms);
  arrivals.Add(100, kStart + 9ms);
  EXPECT_EQ(arrivals.Find(200), kStart);
  EXPECT_EQ(arrivals.Find(199), kStart + 5ms);
  EXPECT_EQ(arrivals.Find(0), kStart + 9ms);
}

TEST(MemoryBudgetTest, GreedyConnectionsLeaveAShareForTheNext) {
  MemoryBudget budget(64 * kMiB);
  {
    std::list<std::pair<MemoryAccount, size_t>> hogs;
    for (int i = 0; i < 7; ++i) hogs.emplace_back(budget, 0);
    for (int round = 0; round < 1000; ++round) {
      for (auto& [account, held] : hogs) {
        account.Settle({.calls = held, .readable = true}, kStart);
        if (account.may_receive()) held += 64 << 10;
      }
    }
    EXPECT_LT(budget.used(), 57 * kMiB);
    MemoryAccount next(budget);
    next.Settle({}, kStart);
    EXPECT_GT(next.share(), 7 * kMiB);
  }
  EXPECT_EQ(budget.used(), 0U);
  EXPECT_FALSE(budget.tight());
}

TEST(MemoryBudgetTest, HalfReadFramesThatFillItAllFinishWithinABound) {
  MemoryBudget budget(16 * kMiB);
  std::list<std::pair<MemoryAccount, size_t>> senders;
  for (int i = 0; i < 100; ++i) senders.emplace_back(budget, 0);
  for (int round = 0; round < 10'000 && !senders.empty(); ++round) {
    senders.remove_if([&](auto& sender) {
      auto& [account, held] = sender;
      account.Settle({.input = held, .readable = true}, kStart + round * 10ms);
      EXPECT_FALSE(account.evicted());
      EXPECT_LT(budget.used(), (16 + 4 * 2) * kMiB);
      if (account.may_receive()) held += 64 << 10;
      // As a connection does after each read.
      account.Settle({.input = held, .readable = true}, kStart + round * 10ms);
      return held >= 2 * kMiB;
    });
  }
  EXPECT_TRUE(senders.empty());
}

TEST(MemoryBudgetTest, InterleavedMessagesThatNeverAllFinishStayWithinABoundAndTakeTurns) {
  MemoryBudget budget(16 * kMiB);
  struct Sender {
    explicit Sender(MemoryBudget& budget) : account(budget) {}
    MemoryAccount account;
    size_t held = 0;
    size_t sent = 0;
  };
  std::list<Sender> senders;
  for (int i = 0; i < 20; ++i) senders.emplace_back(budget);
  for (int round = 0; round < 2000; ++round) {
    for (auto& [account, held, sent] : senders) {
      const auto settle = [&, &account = account, &held = held] {
        account.Settle({.input = held, .interleaved = held, .largest_message = 2 * kMiB, .readable = true},
                       kStart + round * 10ms);
        const size_t dropped = held - std::min(held, account.most_interleaved());
        account.NoteDropped(dropped);
        held -= dropped;
      };
      settle();
      if (!account.may_receive()) continue;
      // Now and then it finishes a small message, which frees next to nothing.
      held = round % 4 == 3 ? held - 10 : held + (64 << 10);
      sent += 64 << 10;
      settle();
      ASSERT_LT(budget.used(), (16 + 4 * 2 + 1) * kMiB);
    }
  }
  EXPECT_GT(std::ranges::count_if(senders, [](const Sender& sender) { return sender.sent > 4 * kMiB; }), 4);
}

TEST(MemoryBudgetTest, StreamsThatHaveSpentItMayStillFinishAFrame) {
  MemoryBudget budget(kMiB);
  MemoryAccount account(budget);
  account.Settle({.input = kMiB / 8, .interactive = kMiB, .readable = true}, kStart);
  EXPECT_TRUE(account.may_receive());
  EXPECT_FALSE(account.takes_calls());
  EXPECT_TRUE(account.streams_must_shrink());
}

TEST(MemoryBudgetTest, StalledPeerIsEvictedOnlyWhileOthersWait) {
  MemoryBudget budget(16 * kMiB);
  MemoryAccount stalled(budget);
  MemoryAccount reading(budget);
  const auto settle = [&](TimePoint now, size_t unread) {
    stalled.Settle({.input = 7 * kMiB}, now);
    reading.Settle({.output = unread}, now);
  };
  settle(kStart, 5 * kMiB);
  settle(kStart + 10s, 4 * kMiB);
  EXPECT_FALSE(stalled.evicted());

  MemoryAccount waiting(budget);
  waiting.Settle({.calls = 4 * kMiB, .readable = true}, kStart + 11s);
  ASSERT_FALSE(waiting.may_receive());
  settle(kStart + 13s, 3 * kMiB);
  EXPECT_TRUE(stalled.evicted());
  EXPECT_FALSE(reading.evicted());
}

TEST(MemoryBudgetTest, PeerThatKeepsMovingIsNotEvicted) {
  MemoryBudget budget(16 * kMiB);
  MemoryAccount hog(budget);
  hog.Settle({.calls = 17 * kMiB}, kStart);

  // The writer refills what the peer takes.
  MemoryAccount download(budget);
  for (int step = 0; step < 100; ++step) {
    download.Settle({.windowed_output = size_t{step % 2 == 0 ? 256U : 224U} << 10}, kStart + step * 100ms);
    ASSERT_FALSE(download.evicted());
  }

  // The worker is busy elsewhere while the peer sends.
  MemoryAccount upload(budget);
  upload.Settle({.input = kMiB}, kStart);
  upload.Settle({.input = kMiB, .interactive = 1, .readable = true}, kStart + 3s);
  EXPECT_FALSE(upload.evicted());
  upload.Settle({.input = 2 * kMiB, .interactive = 1, .readable = true}, kStart + 3s);
  EXPECT_FALSE(upload.evicted());
  // Having a few bytes to read every time is no progress.
  for (const size_t bytes : {1U, 2U}) upload.Settle({.input = 2 * kMiB + bytes, .readable = true}, kStart + 6s);
  EXPECT_TRUE(upload.evicted());
}

TEST(MemoryBudgetTest, StalledPeerKeepsNoOverdraftHoweverLittleItHolds) {
  MemoryBudget budget(kMiB);
  MemoryAccount hog(budget);
  hog.Settle({.calls = 2 * kMiB}, kStart);
  MemoryAccount account(budget);
  const MemoryAccount::Holdings little{.input = 10'000, .output = 10'000, .interactive = 1, .readable = true};
  account.Settle(little, kStart);
  ASSERT_TRUE(account.may_receive());
  EXPECT_NE(account.due(), kNever);
  for (const Duration later : {3s, 4s}) account.Settle(little, kStart + later);
  EXPECT_TRUE(account.evicted());
}

}  // namespace
}  // namespace trpc::internal
