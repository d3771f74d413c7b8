// Actors under load: full mailboxes, pending queues and the scheduler.

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "test/runtime/actor/fixture.h"
#include "trpc/runtime/actor/internal/cell.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/latch.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using Notes = std::vector<int>;

static_assert(sizeof(internal::Cell) <= 192, "a million idle actors must stay affordable");

class ActorLoadTest : public WithActors {};
TRPC_ON_EVERY_MODEL(ActorLoadTest);

Notes UpTo(int count) {
  Notes numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

void SendUpTo(const PuppetRef& receiver, int count) {
  for (int i = 0; i < count; ++i) ExpectOk(receiver.Send(&Puppet::Note, i));
}

TEST_P(ActorLoadTest, AMailboxHolds256AndThenAPlainSenderWaits) {
  const PuppetRef receiver = Spawn();
  const Hold hold(receiver);
  SendUpTo(receiver, 256);
  EXPECT_EQ(receiver.mailbox_length(), 256);
  EXPECT_EQ(receiver.TrySend(&Puppet::Note, -1).code(), StatusCode::kResourceExhausted);
  const Status late = receiver.CallWithin(5ms, &Puppet::Note, -1).Get();
  EXPECT_EQ(late.code(), StatusCode::kDeadlineExceeded);

  Future<Status> sent = trpc::Spawn(*runtime_, [&] { return receiver.Send(&Puppet::Note, 256); });
  EXPECT_FALSE(sent.WaitFor(10ms));
  hold.Release();
  ExpectOk(std::move(sent).Get());
  EXPECT_EQ(NotesOf(receiver), UpTo(257));
}

TEST_P(ActorLoadTest, AnActorKeepsWhatDoesNotFitAndGoesOnWithOtherWork) {
  const PuppetRef receiver = Spawn({.mailbox_size = 2});
  const PuppetRef bystander = Spawn();
  const PuppetRef sender = Spawn({.pending_limit = 3});
  const Hold hold(receiver);
  ExpectOk(sender.Call([&](Puppet&) { SendUpTo(receiver, 5); }).Get());
  EXPECT_EQ(sender.Call([&](Puppet&) { return receiver.TrySend(&Puppet::Note, -1); }).Get().code(),
            StatusCode::kResourceExhausted);
  ExpectOk(sender.Call([&](Puppet&) { return bystander.Call(&Puppet::Note, 1).Get(); }).Get());
  EXPECT_EQ(receiver.mailbox_length(), 2);

  // This call is pending too, while its handler waits for the answer.
  auto notes = sender.Call([&](Puppet&) { return NotesOf(receiver); });
  EXPECT_FALSE(notes.WaitFor(10ms));
  hold.Release();
  EXPECT_EQ(*std::move(notes).Get(), UpTo(5));
}

TEST_P(ActorLoadTest, ACoroutinesMessagesFollowThosePendingBeforeIt) {
  const PuppetRef receiver = Spawn({.mailbox_size = 1});
  const PuppetRef sender = Spawn();
  const Hold hold(receiver);
  ExpectOk(sender.Call([&](Puppet&) { SendUpTo(receiver, 50); }).Get());
  Future<Status> sent = sender.Call([&](Puppet&) -> Future<Status> {
    co_await trpc::Spawn([] {});
    co_return receiver.Send(&Puppet::Note, 50);
  });
  hold.Release();
  ExpectOk(std::move(sent).Get());
  EXPECT_EQ(NotesOf(receiver), UpTo(51));
}

TEST_P(ActorLoadTest, AStoppedSendersPendingMessagesAreDropped) {
  const PuppetRef receiver = Spawn({.mailbox_size = 2});
  const PuppetRef sender = Spawn();
  const Hold hold(receiver);
  Future<Status> pending;
  ExpectOk(sender.Send([&](Puppet&) {
    SendUpTo(receiver, 10);
    pending = receiver.Call(&Puppet::Note, -1);
  }));
  ExpectOk(sender.Stop().Get());
  EXPECT_EQ(std::move(pending).Get().code(), StatusCode::kCancelled);
  hold.Release();
  EXPECT_EQ(NotesOf(receiver), UpTo(2));
}

TEST_P(ActorLoadTest, AReceiverThatStopsReleasesThoseWaitingForIt) {
  const PuppetRef receiver = Spawn({.mailbox_size = 1});
  const PuppetRef sender = Spawn({.pending_limit = 1});
  const Hold hold(receiver);
  SendUpTo(receiver, 1);
  Future<Status> pending;
  ExpectOk(sender.Call([&](Puppet&) { pending = receiver.Call(&Puppet::Note, 1); }).Get());
  Future<Status> from_actor = sender.Call([&](Puppet&) { return receiver.Call(&Puppet::Note, 2).Get(); });
  Future<Status> from_task = trpc::Spawn(*runtime_, [&] { return receiver.Send(&Puppet::Note, 3); });
  EXPECT_FALSE(from_task.WaitFor(5ms));
  receiver.StopNow();
  hold.Release();
  for (Future<Status>* future : {&pending, &from_actor, &from_task}) {
    EXPECT_EQ(std::move(*future).Get().code(), StatusCode::kUnavailable);
  }
}

TEST_P(ActorLoadTest, SendingToAStuckActorOrFloodingOneselfFails) {
  ActorSystem impatient(*runtime_, {.call_timeout = kPatience, .stall_timeout = 10ms});
  const PuppetRef stuck = *impatient.SpawnWith<Puppet>({.mailbox_size = 1});
  const PuppetRef sender = Spawn({.mailbox_size = 1, .pending_limit = 1});
  // Until it has started its one slot is taken, which on a busy machine lasts longer than the stall timeout.
  for (const TimePoint end = After(kPatience); !stuck.Call(&Puppet::Notes).Get().ok();) ASSERT_FALSE(HasPassed(end));
  const Hold hold(stuck);
  const auto flood = [](Puppet&, const PuppetRef& receiver) {
    Status status;
    for (int i = 0; i < 10 && status.ok(); ++i) status = receiver.Send(&Puppet::Note, i);
    return status;
  };
  EXPECT_EQ(sender.Call(flood, stuck).Get().code(), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(stuck.Send(&Puppet::Note, 1).code(), StatusCode::kDeadlineExceeded);
  EXPECT_EQ(sender.Call(flood, sender).Get().code(), StatusCode::kResourceExhausted);
}

TEST_P(ActorLoadTest, AProducer100TimesFasterThanItsConsumerIsSlowedAndLosesNothing) {
  constexpr int kMessages = 3000;
  // The mailbox, the pending queue, and one each being made and handled.
  constexpr int kMostAlive = 256 + 256 + 2;
  for (const bool from_actor : {true, false}) {
    const PuppetRef consumer = Spawn();
    const auto payload = std::make_shared<int>();
    int64_t most_alive = 0;
    const auto consume = [](Puppet& self, int number, const std::shared_ptr<int>& /*payload*/, Duration work) {
      for (const TimePoint end = After(work); Clock::now() < end;) continue;
      self.Note(number);
    };
    const auto produce = [&] {
      Duration quickest_send = 1us;
      for (int i = 0; i < kMessages; ++i) {
        const TimePoint start = Clock::now();
        ExpectOk(consumer.Send(consume, i, payload, 100 * quickest_send));
        quickest_send = std::min(quickest_send, Clock::now() - start);
        most_alive = std::max<int64_t>(most_alive, payload.use_count() - 1);
      }
      return NotesOf(consumer);
    };
    EXPECT_EQ(from_actor ? *Spawn().Call([&](Puppet&) { return produce(); }).Get() : produce(), UpTo(kMessages));
    EXPECT_LE(most_alive, kMostAlive);
  }
}

TEST_P(ActorLoadTest, AHandlerThatWaitsStrandsNoActorThatItWoke) {
  const PuppetRef first = Spawn();
  const PuppetRef second = Spawn();
  ExpectOk(second.Call([](Puppet&) {}).Get());
  for (const bool keeps_thread : {false, !IsMerge()}) {
    Event answered;
    const auto wake_and_wait = [&](Puppet&) {
      ExpectOk(second.Send([&](Puppet&) { answered.Set(); }));
      while (keeps_thread && !answered.IsSet()) std::this_thread::sleep_for(100us);
      answered.Wait();
    };
    ExpectOk(first.Call(wake_and_wait).Get());
    ExpectOk(second.Call([](Puppet&) {}).Get());
  }
}

TEST_P(ActorLoadTest, ActorsThatNeverRestLeaveRoomForOthersAndForTimers) {
  struct Spinner : Actor {
    void OnStart() override { Spin(); }
    void Spin() { ExpectOk(Self(this).Send(&Spinner::Spin)); }
  };
  const std::unique_ptr<Runtime> runtime = StartRuntime(1);
  ActorSystem system(*runtime, {.call_timeout = kPatience});
  for (int i = 0; i < 3; ++i) system.Spawn<Spinner>();
  ExpectOk(system.Spawn<Puppet>().Call([](Puppet&) { SleepFor(1ms); }).Get());
}

TEST_P(ActorLoadTest, ActorsWokenByOneHandlerSpreadOverTheWorkers) {
  if (IsMerge()) GTEST_SKIP() << "merge never moves work between threads";
  constexpr int kWorkers = 4;
  const std::unique_ptr<Runtime> runtime = StartRuntime(kWorkers);
  Latch together(kWorkers);
  ActorSystem system(*runtime);
  const auto meet = [&](Puppet&) {
    together.count_down();
    const TimePoint deadline = After(kPatience);
    while (!together.try_wait() && Clock::now() < deadline) std::this_thread::sleep_for(100us);
  };
  ExpectOk(system.Spawn<Puppet>().Send([&](Puppet&) {
    for (int i = 0; i < kWorkers; ++i) ExpectOk(system.Spawn<Puppet>().Send(meet));
  }));
  EXPECT_TRUE(together.wait_for(kPatience / 2));
}

// Messages flow from lower to higher numbers, so that no cycle of full queues can form.
class Relay final : public Actor {
 public:
  static constexpr size_t kCount = 6;
  struct Network {
    std::array<ActorRef<Relay>, kCount> relays;
    Latch all_arrived;
  };

  Relay(Network& network, size_t index, uint32_t seed) : network_(network), index_(index), random_(seed + index) {}

  // `from` is a relay's index, or past those for a sender that is not an actor.
  void Receive(size_t from, int number) {
    EXPECT_EQ(inside_++, 0);
    EXPECT_EQ(expected_[from]++, number);
    if (random_() % 16 == 0) Yield();
    if (index_ + 1 == kCount) {
      network_.all_arrived.count_down();
    } else {
      Forward(index_ + 1 + random_() % (kCount - 1 - index_));
    }
    --inside_;
  }

 private:
  void Forward(size_t to) {
    const ActorRef<Relay>& next = network_.relays[to];
    const int number = sent_[to]++;
    const auto style = random_() % 16;
    if (style == 0) {
      ExpectOk(next.Call(&Relay::Receive, index_, number).Get());
    } else if (style > 4 || !next.TrySend(&Relay::Receive, index_, number).ok()) {
      ExpectOk(next.Send(&Relay::Receive, index_, number));
    }
  }

  Network& network_;
  const size_t index_;
  std::mt19937 random_;
  int inside_ = 0;
  std::array<int, kCount> sent_{};
  std::array<int, 2 * kCount> expected_{};
};

TEST_P(ActorLoadTest, StressAtTinyCapacitiesKeepsOrderAndLosesNothing) {
  constexpr size_t kSources = 3;
  constexpr int kMessages = 400;
  const std::unique_ptr<Runtime> runtime = StartRuntime(3);
  for (const uint32_t seed : {1, 2, 3}) {
    std::mt19937 random(seed);
    Relay::Network network{.relays = {}, .all_arrived = Latch(kSources * kMessages)};
    ActorSystem system(*runtime, {.call_timeout = kPatience});
    for (size_t i = 0; i < Relay::kCount; ++i) {
      const ActorOptions options{.mailbox_size = 1 + random() % 4, .pending_limit = 1 + random() % 4};
      network.relays[i] = *system.SpawnWith<Relay>(options, network, i, seed);
    }
    std::vector<std::jthread> sources;
    sources.reserve(kSources);
    for (size_t source = 0; source < kSources; ++source) {
      sources.emplace_back([&network, source] {
        for (int i = 0; i < kMessages; ++i) {
          ExpectOk(network.relays[source % 2].Send(&Relay::Receive, Relay::kCount + source, i));
        }
      });
    }
    EXPECT_TRUE(network.all_arrived.wait_for(kPatience)) << "seed " << seed;
    for (const ActorRef<Relay>& relay : network.relays) ExpectOk(relay.Stop().Get());
  }
}

TEST_P(ActorLoadTest, StressWithStopsEndsEveryCallAndFreesEveryMessage) {
  std::mt19937 random(5);
  const auto token = std::make_shared<int>();
  for (int round = 0; round < 40; ++round) {
    std::atomic<int> ran = 0;
    std::array<std::vector<Future<Status>>, 3> calls;
    ActorSystem system(*runtime_, {.call_timeout = kPatience});
    const PuppetRef receiver = *system.SpawnWith<Puppet>({.mailbox_size = 1 + random() % 3});
    const auto stop_at = static_cast<int>(1 + random() % 40);
    const auto count = [&ran, stop_at, token](Puppet& self) {
      if (++ran == stop_at) self.StopSelf();
    };
    std::vector<Future<Status>> senders;
    for (std::vector<Future<Status>>& made : calls) {
      const PuppetRef sender = *system.SpawnWith<Puppet>({.pending_limit = 1 + random() % 8});
      senders.push_back(sender.Call([&, stops = random() % 2 == 0](Puppet& self) {
        for (int i = 0; i < 12; ++i) made.push_back(receiver.Call(count));
        if (stops) self.StopSelf();
      }));
    }
    for (Future<Status>& sender : senders) ExpectOk(std::move(sender).Get());
    int answered = 0;
    for (std::vector<Future<Status>>& made : calls) {
      for (Future<Status>& call : made) {
        const Status status = std::move(call).Get();
        EXPECT_TRUE(status.ok() || status.not_run()) << status;
        answered += status.ok() ? 1 : 0;
      }
    }
    EXPECT_EQ(answered, ran);
  }
  ASSERT_TRUE(runtime_->WaitUntilIdle(After(kPatience)));
  EXPECT_EQ(token.use_count(), 1);
}

}  // namespace
}  // namespace trpc::test
