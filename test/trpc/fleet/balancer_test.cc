// The balancer against simulated backends, on a clock of the test's own.

#include "trpc/internal/client/balancer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <string>
#include <vector>

namespace trpc::internal {
namespace {

using namespace std::chrono_literals;

struct Simulated : Candidate {
  Duration latency = 1ms;
  Outcome outcome = Outcome::kSuccess;
  int calls = 0;
};

class Fleet {
 public:
  explicit Fleet(const std::vector<uint32_t>& weights, LoadBalance policy = LoadBalance::kTwoChoices)
      : balancer_(policy, /*seed=*/7) {
    std::vector<Candidate*> candidates;
    for (const uint32_t weight : weights) {
      backends_.push_back({{.id = StableHash(std::to_string(backends_.size())), .weight = weight}});
      candidates.push_back(&backends_.back());
    }
    balancer_.Reset(candidates);
  }

  Simulated& operator[](size_t index) { return backends_[index]; }
  Balancer& balancer() { return balancer_; }

  // Each caller waits for one call before the next. Latencies vary by a fifth, and one in a hundred is 20 times longer.
  void Run(int calls, size_t callers) {
    for (Simulated& backend : backends_) backend.calls = 0;
    std::multimap<TimePoint, std::pair<Simulated*, TimePoint>> pending;
    while (calls > 0 || !pending.empty()) {
      for (; calls > 0 && pending.size() < callers; --calls) {
        auto& backend = static_cast<Simulated&>(balancer_.Pick(0, now_));
        ++backend.calls;
        ++backend.in_flight;
        const int percent = random_() % 100 == 0 ? 2000 : 80 + static_cast<int>(random_() % 41);
        pending.insert({now_ + backend.latency * percent / 100, {&backend, now_}});
      }
      const auto ended = pending.extract(pending.begin());
      const auto [backend, started] = ended.mapped();
      now_ = ended.key();
      --backend->in_flight;
      balancer_.Record(*backend, backend->outcome, started, now_);
    }
  }

  uint64_t HomeOf(int key) { return balancer_.Pick(StableHash("user" + std::to_string(key)), now_).id; }

 private:
  std::deque<Simulated> backends_;
  Balancer balancer_;
  std::mt19937 random_{1};
  TimePoint now_ = TimePoint() + 1h;
};

TEST(BalancerTest, TenTimesSlowerBackendGetsUnderATenthAndWinsItsShareBack) {
  for (const size_t size : {2, 3, 5}) {
    for (const size_t callers : {1, 4, 200}) {
      SCOPED_TRACE(testing::Message() << size << " backends, " << callers << " callers");
      Fleet fleet(std::vector<uint32_t>(size, 1));
      fleet.Run(1000, callers);
      fleet[0].latency = 10ms;
      fleet.Run(5000, callers);
      EXPECT_LT(fleet[0].calls, 300);
      fleet[0].latency = 1ms;
      fleet.Run(500, callers);
      fleet.Run(5000, callers);
      EXPECT_NEAR(fleet[0].calls, 5000.0 / size, 1250.0 / size);
    }
  }
}

TEST(BalancerTest, FastFailingBackendAttractsNoTraffic) {
  for (const Outcome failure : {Outcome::kFault, Outcome::kRejected}) {
    for (const size_t callers : {1, 50}) {
      Fleet fleet({1, 1, 1});
      fleet[0].latency = 10us;
      fleet[0].outcome = failure;
      fleet.Run(5000, callers);
      EXPECT_LT(fleet[0].calls, 400) << callers << " callers";
      fleet[0].latency = 1ms;
      fleet[0].outcome = Outcome::kSuccess;
      fleet.Run(10'000, 1);
      fleet.Run(3000, callers);
      EXPECT_NEAR(fleet[0].calls, 1000, 250) << callers << " callers";
    }
  }
}

TEST(BalancerTest, EjectedBackendIsProbedLessAndLessOften) {
  Fleet fleet({1, 1}, LoadBalance::kRoundRobin);
  fleet[0].outcome = Outcome::kFault;
  fleet.Run(4000, 1);
  // Five to eject it, and probes after 0.25, 0.75, 1.75 and 3.75 s.
  EXPECT_EQ(fleet[0].calls, 9);
  EXPECT_EQ(fleet[0].health.state(), BackendHealth::kFailing);
}

TEST(BalancerTest, StoppingBackendIsLeftAloneWhileItClosesItsConnections) {
  Fleet fleet({1, 1}, LoadBalance::kRoundRobin);
  fleet[0].outcome = Outcome::kStopping;
  fleet.Run(300, 1);
  EXPECT_EQ(fleet[0].calls, 1);
  fleet[0].outcome = Outcome::kSuccess;
  fleet.Run(300, 1);
  EXPECT_TRUE(fleet[0].health.healthy());
}

TEST(BalancerTest, TheLastBackendsAreNeverEjected) {
  for (const size_t size : {1, 2, 3, 10}) {
    Fleet fleet(std::vector<uint32_t>(size, 1));
    for (size_t index = 0; index < size; ++index) fleet[index].outcome = Outcome::kFault;
    fleet.Run(1000, 4);
    EXPECT_EQ(fleet.balancer().healthy_count(), (size + 2) / 3);
  }
  Fleet fleet({1, 1}, LoadBalance::kRoundRobin);
  fleet[0].outcome = Outcome::kFault;
  fleet.Run(20, 1);
  fleet[1].outcome = Outcome::kUnreachable;
  fleet.Run(1, 1);
  EXPECT_TRUE(fleet[0].health.healthy()) << "one that fails is better than none";
}

TEST(BalancerTest, WeightsSetTheShares) {
  Fleet exact({5, 1, 2}, LoadBalance::kWeightedRoundRobin);
  exact.Run(8, 1);
  EXPECT_EQ((std::vector{exact[0].calls, exact[1].calls, exact[2].calls}), (std::vector{5, 1, 2}));
  Fleet smooth({500, 500}, LoadBalance::kWeightedRoundRobin);
  smooth.Run(10, 1);
  EXPECT_NEAR(smooth[0].calls, 5, 1);
  for (const size_t callers : {1, 50}) {
    Fleet random({30, 10});
    random.Run(8000, callers);
    EXPECT_NEAR(random[0].calls, 6000, 500) << callers << " callers";
  }
}

TEST(BalancerTest, KeysFollowWeightsAndMoveOnlyWithTheirBackend) {
  constexpr int kKeys = 4000;
  Fleet before({1, 1, 2, 4});
  Fleet after({1, 1, 2});
  std::map<uint64_t, int> homes;
  std::map<uint64_t, int> moved_to;
  for (int key = 0; key < kKeys; ++key) {
    const uint64_t home = before.HomeOf(key);
    ++homes[home];
    if (home == before[3].id) {
      ++moved_to[after.HomeOf(key)];
    } else {
      ASSERT_EQ(after.HomeOf(key), home);
    }
  }
  for (size_t index = 0; index < 3; ++index) {
    EXPECT_NEAR(homes[before[index].id], before[index].weight * kKeys / 8.0, 100);
    EXPECT_NEAR(moved_to[after[index].id], after[index].weight * kKeys / 8.0, 100);
  }
}

}  // namespace
}  // namespace trpc::internal
