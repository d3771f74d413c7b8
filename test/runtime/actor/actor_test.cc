// What an actor promises: calls, errors, names, timers and stopping.

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "test/runtime/actor/fixture.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/fiber_local.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using Notes = std::vector<int>;

class ActorTest : public WithActors {};
TRPC_ON_EVERY_MODEL(ActorTest);

class Counter final : public Actor {
 public:
  explicit Counter(int value) : value_(value) {}

  int Add(std::unique_ptr<int> amount) { return value_ += *amount; }
  int value() const { return value_; }

  void IncrementVia(const PuppetRef& helper) {
    value_ = *helper.Call([read = value_](Puppet&) { return read + 1; }).Get();
  }
  Future<> IncrementLaterVia(PuppetRef helper) {
    auto sum = helper.Call([read = value_](Puppet&) { return read + 1; });
    value_ = *co_await std::move(sum);
  }

 private:
  int value_;
};

class Lifecycle final : public Actor {
 public:
  Lifecycle(std::string& story, bool fails_to_start) : story_(story), fails_to_start_(fails_to_start) {}
  ~Lifecycle() override { story_ += "destroy"; }
  void Work() { story_ += "work "; }

 private:
  void OnStart() override {
    story_ += "start ";
    if (fails_to_start_) throw std::runtime_error("cannot start");
  }
  void OnStop() override { story_ += "stop "; }

  std::string& story_;
  bool fails_to_start_;
};

TEST_P(ActorTest, ACallReturnsWhatItsHandlerDoes) {
  const ActorRef<Counter> counter = system_.Spawn<Counter>(40);
  ExpectOk(counter.Send(&Counter::Add, std::make_unique<int>(1)));
  EXPECT_EQ(*counter.Call(&Counter::Add, std::make_unique<int>(1)).Get(), 42);
  ExpectOk(counter.Call([](Counter&) {}).Get());
  EXPECT_EQ(counter.Call([](Counter&) { return Status(StatusCode::kAborted, "no"); }).Get().message(), "no");
  EXPECT_EQ(*counter.Call([](Counter&) { return Result<int>(7); }).Get(), 7);
  EXPECT_EQ(*counter.Call([](Counter&) { return trpc::Spawn([] { return 8; }); }).Get(), 8);
}

TEST_P(ActorTest, HandlersThatCallBetweenReadingAndWritingLoseNoUpdate) {
  const ActorRef<Counter> counter = system_.Spawn<Counter>(0);
  const PuppetRef helper = Spawn();
  for (int i = 0; i < 500; ++i) {
    ExpectOk(counter.Send(&Counter::IncrementVia, helper));
    ExpectOk(counter.Send(&Counter::IncrementLaterVia, helper));
  }
  EXPECT_EQ(*counter.Call(&Counter::value).Get(), 1000);
}

TEST_P(ActorTest, ACycleOfCallsTimesOutAndBothActorsGoOn) {
  const PuppetRef first = Spawn();
  const PuppetRef second = Spawn();
  const auto call_back = [first](Puppet&) { return first.CallWithin(20ms, &Puppet::Note, 1).Get(); };
  const Status status = first.Call([=](Puppet&) { return second.Call(call_back).Get(); }).Get();
  EXPECT_EQ(status.code(), StatusCode::kDeadlineExceeded);
  EXPECT_FALSE(status.not_run());
  EXPECT_EQ(NotesOf(first), Notes{1});
  EXPECT_EQ(NotesOf(second), Notes{});
}

TEST_P(ActorTest, ACallHasTheSystemsTimeout) {
  ActorSystem hasty(*runtime_, {.call_timeout = 10ms});
  const PuppetRef actor = hasty.Spawn<Puppet>();
  const Hold hold(actor);
  EXPECT_EQ(actor.Call(&Puppet::Notes).Get().status().code(), StatusCode::kDeadlineExceeded);
}

TEST_P(ActorTest, AnExceptionFailsOnlyItsMessage) {
  const PuppetRef actor = Spawn({.name = "thrower"});
  const auto throws = [](Puppet&) { throw std::runtime_error("out of cheese"); };
  ExpectOk(actor.Send(throws));
  ExpectOk(actor.Send(&Puppet::Note, 1));
  EXPECT_EQ(actor.Call(throws).Get().ToString(), "INTERNAL: the handler threw: out of cheese");
  EXPECT_EQ(NotesOf(actor), Notes{1});
}

TEST_P(ActorTest, CallsQueuedAroundAStopEachEndOnce) {
  const PuppetRef actor = Spawn();
  const Hold hold(actor);
  Future<Status> before = actor.Call(&Puppet::Note, 1);
  Future<Status> stopped = actor.Stop();
  std::vector<Future<Status>> behind;
  behind.reserve(100);
  for (int i = 0; i < 100; ++i) behind.push_back(actor.Call([](Puppet&) { ADD_FAILURE(); }));
  Future<Status> stopped_again = actor.Stop();
  EXPECT_EQ(actor.mailbox_length(), 103);
  hold.Release();

  ExpectOk(std::move(before).Get());
  for (Future<Status>& call : behind) {
    const Status status = std::move(call).Get();
    EXPECT_EQ(status.code(), StatusCode::kUnavailable);
    EXPECT_TRUE(status.not_run());
  }
  ExpectOk(std::move(stopped).Get());
  ExpectOk(std::move(stopped_again).Get());
  EXPECT_EQ(actor.Send(&Puppet::Note, 2).code(), StatusCode::kUnavailable);
}

TEST_P(ActorTest, StopNowAndStopSelfSkipWhatIsQueued) {
  for (const bool by_itself : {false, true}) {
    const PuppetRef actor = Spawn();
    const Hold hold(actor);
    if (by_itself) ExpectOk(actor.Send(&Puppet::StopSelf));
    Future<Status> queued = actor.Call(&Puppet::Note, 1);
    if (!by_itself) actor.StopNow();
    hold.Release();
    EXPECT_EQ(std::move(queued).Get().code(), StatusCode::kUnavailable);
  }
}

TEST_P(ActorTest, HooksRunAroundTheMessages) {
  for (const bool fails_to_start : {false, true}) {
    std::string story;
    const ActorRef<Lifecycle> actor = system_.Spawn<Lifecycle>(story, fails_to_start);
    EXPECT_NE(actor.Call(&Lifecycle::Work).Get().ok(), fails_to_start);
    ExpectOk(actor.Stop().Get());
    EXPECT_EQ(story, fails_to_start ? "start destroy" : "start work stop destroy");
  }
}

TEST_P(ActorTest, ANameFindsOneRunningActorOfTheRightType) {
  const PuppetRef lobby = Spawn({.name = "lobby"});
  EXPECT_EQ(*system_.Find<Puppet>("lobby"), lobby);
  EXPECT_EQ(*system_.Find<Actor>("lobby"), ActorRef<Actor>(lobby));
  EXPECT_EQ(system_.Find<Counter>("lobby").status().code(), StatusCode::kInvalidArgument);
  EXPECT_EQ(system_.SpawnWith<Puppet>({.name = "lobby"}).status().code(), StatusCode::kAlreadyExists);
  ExpectOk(lobby.Stop().Get());
  EXPECT_EQ(system_.Find<Puppet>("lobby").status().ToString(), "NOT_FOUND: there is no actor named \"lobby\"");
  EXPECT_NE(Spawn({.name = "lobby"}), lobby);
}

TEST_P(ActorTest, SizesOutOfRangeAreRefused) {
  EXPECT_EQ(system_.SpawnWith<Puppet>({.mailbox_size = 0}).status().message(),
            "mailbox_size is 0; it must be from 1 to 16777216");
  EXPECT_FALSE(system_.SpawnWith<Puppet>({.pending_limit = size_t{1} << 40}).ok());
  EXPECT_EQ(system_.size(), 0);
}

TEST_P(ActorTest, AStoppedSystemHasNoActorsAndTakesNone) {
  for (int i = 0; i < 100; ++i) Spawn();
  EXPECT_EQ(system_.size(), 100);
  system_.Stop().Get();
  EXPECT_EQ(system_.size(), 0);
  EXPECT_EQ(system_.SpawnWith<Puppet>({}).status().code(), StatusCode::kUnavailable);
  const PuppetRef nobody = system_.Spawn<Puppet>();
  EXPECT_FALSE(nobody);
  EXPECT_EQ(nobody.Call(&Puppet::Note, 1).Get().code(), StatusCode::kFailedPrecondition);
}

TEST_P(ActorTest, AReferenceOutlivesItsSystemAndRuntime) {
  PuppetRef actor;
  {
    const std::unique_ptr<Runtime> runtime = StartRuntime(1);
    ActorSystem system(*runtime);
    actor = system.Spawn<Puppet>();
    ExpectOk(actor.Call([](Puppet& self) { self.RunEvery(1ms, [] {}); }).Get());
  }
  actor.StopNow();
  EXPECT_EQ(actor.Call(&Puppet::Note, 1).Get().code(), StatusCode::kUnavailable);
  ExpectOk(actor.Stop().Get());
}

TEST_P(ActorTest, TimersRunAsMessagesUntilCancelled) {
  const PuppetRef actor = Spawn();
  Event done;
  TimerId ticker{};
  ExpectOk(actor.Send([&](Puppet& self) {
    const TimerId never = self.RunAfter(1h, [] { ADD_FAILURE(); });
    EXPECT_TRUE(self.CancelTimer(never));
    EXPECT_FALSE(self.CancelTimer(never));
    ticker = self.RunEvery(1ms, [&] {
      self.Note(1);
      if (self.notes.size() < 3) return;
      EXPECT_TRUE(self.CancelTimer(ticker));
      self.RunAfter(10ms, [&] { done.Set(); });
    });
  }));
  ASSERT_TRUE(done.WaitFor(kPatience));
  EXPECT_EQ(NotesOf(actor), (Notes{1, 1, 1}));
}

TEST_P(ActorTest, TimersThatAreDueWaitForRoomAndCanStillBeCancelled) {
  const PuppetRef actor = Spawn({.mailbox_size = 1});
  Event done;
  ExpectOk(actor.Send([&](Puppet& self) {
    const TimerId queued = self.RunAfter(0ms, [] { ADD_FAILURE(); });
    const TimerId in_line = self.RunAfter(1ms, [] { ADD_FAILURE(); });
    self.RunAfter(2ms, [&] { done.Set(); });
    SleepFor(10ms);
    EXPECT_FALSE(done.IsSet());
    EXPECT_TRUE(self.CancelTimer(queued));
    EXPECT_TRUE(self.CancelTimer(in_line));
  }));
  ASSERT_TRUE(done.WaitFor(kPatience));
  ExpectOk(actor.Stop().Get());
}

TEST_P(ActorTest, StoppingEndsTimersWhereverTheyAre) {
  const PuppetRef actor = Spawn({.mailbox_size = 1});
  const auto token = std::make_shared<int>();
  const auto start_and_stop = [&token](Puppet& self) {
    for (const Duration delay : {Duration(0ms), Duration(1ms), Duration(1h)}) {
      self.RunAfter(delay, [token] { ADD_FAILURE(); });
    }
    SleepFor(5ms);
    self.StopSelf();
  };
  ExpectOk(actor.Call(start_and_stop).Get());
  system_.Stop().Get();
  EXPECT_EQ(token.use_count(), 1);
}

TEST_P(ActorTest, EachMessageHasItsOwnFiberLocals) {
  static FiberLocal<int> local;
  const PuppetRef actor = Spawn();
  const Hold hold(actor);
  for (int i = 0; i < 3; ++i) ExpectOk(actor.Send([](Puppet& self) { self.Note(++*local); }));
  hold.Release();
  EXPECT_EQ(NotesOf(actor), (Notes{1, 1, 1}));
}

}  // namespace
}  // namespace trpc::test
