// An App's life: finding config entries, several thread models, starting and stopping.

#include <atomic>
#include <iterator>
#include <latch>
#include <thread>
#include <vector>

#include "test/trpc/rpc/fixture.h"
#include "trpc/raw_service.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/latch.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<App> AppWithEntries(const std::vector<std::string>& names) {
  Config config = MakeConfig(ModelKind::kFiberV2, 1);
  for (const std::string& name : names) config.server.services.push_back({.name = name});
  return *App::Create(std::move(config));
}

// The entry that Serve gives a Greeter to. It is the one that then refuses a second.
std::string EntryChosen(const std::vector<std::string>& names, const std::string& name = {}) {
  const std::unique_ptr<App> app = AppWithEntries(names);
  if (const Status status = app->Serve(Echo(), {.name = name}); !status.ok()) return status.ToString();
  for (const std::string& entry : names) {
    if (app->Serve(Echo(), {.name = entry}).code() == StatusCode::kAlreadyExists) return entry;
  }
  return "none";
}

TEST(EntryTest, IsFoundByGivenNameThenFullNameThenLastPartThenAsTheOnlyOne) {
  const std::string full(Greeter::kName);
  EXPECT_EQ(EntryChosen({full, "mine"}, "mine"), "mine");
  EXPECT_EQ(EntryChosen({"a.Greeter", full}), full);
  EXPECT_EQ(EntryChosen({"a.Other", "a.Greeter"}), "a.Greeter");
  EXPECT_EQ(EntryChosen({"anything"}), "anything");
}

TEST(EntryTest, MissingOrAmbiguousOneIsAnErrorThatListsTheEntries) {
  EXPECT_EQ(EntryChosen({"only"}, "typo"), R"(NOT_FOUND: server.service has no entry named "typo"; it has "only")");
  EXPECT_EQ(EntryChosen({"a.Greeter", "b.Greeter"}),
            R"(NOT_FOUND: server.service has no entry named "trpc.test.helloworld.Greeter"; )"
            R"(it has "a.Greeter", "b.Greeter")");
  EXPECT_TRUE(
      Is(AppWithEntries({})->Connect<Greeter>().status(), StatusCode::kNotFound, "client.service has no entry"));
}

TEST(EntryTest, OneThatMatchesNoCodeFailsStartWithItsLine) {
  const std::unique_ptr<App> app =
      *App::Create(*ParseConfig("server:\n  service:\n    - name: a.Greeter\n    - name: a.Greter\n", "app.yaml"));
  ASSERT_TRUE(IsOk(app->Serve(Echo())));
  EXPECT_TRUE(Is(app->Start(), StatusCode::kNotFound, R"(app.yaml:4: server.service "a.Greter": no service)"));
  EXPECT_FALSE(app->address().ok()) << "nothing listens after a failed Start";
}

TEST(EntryTest, ThoseWithOneAddressShareIt) {
  const TemporaryFolder folder;
  Config config = MakeConfig(ModelKind::kFiberV2);
  config.server.services = {{.name = "a.Greeter", .unix_path = folder / "socket"},
                            {.name = "raw", .unix_path = folder / "socket"}};
  const std::unique_ptr<App> app = *App::Create(std::move(config));
  ASSERT_TRUE(IsOk(app->Serve(Echo())));
  EXPECT_TRUE(Is(app->Start(), StatusCode::kNotFound, R"("raw": no service)"));
  const auto raw = std::make_shared<RawService>("raw");
  raw->On("/raw/Fail", [](ServerContext&, const Buffer&, Buffer&) { return Status::Application(7, "raw"); });
  ASSERT_TRUE(IsOk(app->Serve(raw)));
  ASSERT_TRUE(IsOk(app->Start()));
  const Stub stub = *app->OpenStub({.target = app->address("raw")->ToString()});
  EXPECT_EQ(Text(Greeter::Client(stub).SayHello(Hello("hi"))), "hi");
  EXPECT_EQ(stub.CallRaw("/raw/Fail", {}).status().app_code(), 7);
}

TEST(EntryTest, ClientsFindTheirsToo) {
  const auto server = StartApp(MakeConfig(ModelKind::kFiberV2), Echo());
  const RawServer closed;
  Config config = MakeConfig(ModelKind::kFiberV2);
  config.clients = {{.name = "spare", .target = closed.address().ToString()},
                    {.name = "a.Greeter", .target = server->address()->ToString()}};
  const std::unique_ptr<App> app = *App::Create(std::move(config));
  EXPECT_EQ(Text(app->Connect<Greeter>()->SayHello(Hello("hi"))), "hi");
  EXPECT_TRUE(Is(app->Connect<Greeter>("spare")->SayHello({}).status(), StatusCode::kUnavailable));
  EXPECT_TRUE(Is(app->Connect<Greeter>({.target = "127.0.0.1"}).status(), StatusCode::kInvalidArgument, "no port"));
}

TEST(StartTest, TakenAddressIsAnErrorAndStaysItsOwners) {
  const TemporaryFolder folder;
  for (ServiceConfig entry : {ServiceConfig{}, ServiceConfig{.unix_path = folder / "socket"}}) {
    const auto owner = StartApp(MakeConfig(ModelKind::kFiberV2, entry), Echo());
    const Address address = *owner->address();
    entry.port = address.port();
    const std::unique_ptr<App> late = *App::Create(MakeConfig(ModelKind::kFiberV2, entry));
    ASSERT_TRUE(IsOk(late->Serve(Echo())));
    EXPECT_TRUE(Is(late->Start(), StatusCode::kUnavailable, address.ToString() + ": Address already in use"));
    EXPECT_TRUE(IsOk(late->Stop()));
    EXPECT_EQ(Text(ConnectTo<Greeter>(*owner, address).SayHello(Hello("hi"))), "hi");
  }
}

TEST(StartTest, ReplacesAnAbandonedSocketButNoOtherFile) {
  const TemporaryFolder folder;
  const Address address = RawServer(*Address::FromUnixPath(folder / "socket")).address();
  const auto app = StartApp(MakeConfig(ModelKind::kFiberV2, {.unix_path = folder / "socket"}), Echo());
  EXPECT_EQ(Text(ConnectTo<Greeter>(*app, address).SayHello(Hello("hi"))), "hi");

  std::filesystem::create_directory(folder / "data");
  const std::unique_ptr<App> other = *App::Create(MakeConfig(ModelKind::kFiberV2, {.unix_path = folder / "data"}));
  ASSERT_TRUE(IsOk(other->Serve(Echo())));
  EXPECT_FALSE(other->Start().ok());
  EXPECT_TRUE(std::filesystem::exists(folder / "data"));
}

TEST(StartTest, StepsOutOfOrderAreErrors) {
  const std::unique_ptr<App> app = AppWithEntries({});
  EXPECT_TRUE(Is(app->Serve(nullptr), StatusCode::kInvalidArgument));
  ASSERT_TRUE(IsOk(app->Serve(Echo())) && IsOk(app->Start()));
  const Address address = *app->address();
  EXPECT_TRUE(Is(app->Serve(Echo()), StatusCode::kFailedPrecondition));
  EXPECT_TRUE(Is(app->Start(), StatusCode::kFailedPrecondition));
  EXPECT_TRUE(IsOk(app->Stop()) && IsOk(app->Stop()));
  EXPECT_TRUE(Is(app->Connect<Greeter>({.target = address.ToString()}).status(), StatusCode::kFailedPrecondition));
}

class AppTest : public RpcTest {
 protected:
  static std::unique_ptr<App> StartImpatient(std::shared_ptr<Service> service, std::chrono::milliseconds wait) {
    Config config = MakeConfig(GetParam());
    config.server.stop_max_wait_time = wait;
    return StartApp(std::move(config), std::move(service));
  }
};
TRPC_ON_EVERY_MODEL(AppTest);

TEST_P(AppTest, SaturatedInstanceLeavesAnotherAnswering) {
  Latch saturated(2);
  std::latch release(1);
  Config config = MakeConfig(GetParam());
  config.thread_models.push_back({.instance_name = "slow", .model = MakeModel(2)});
  config.server.services = {{.name = "quick"},
                            {.name = "slow", .threadmodel_instance_name = "slow", .dispatch = Dispatch::kConcurrent}};
  const std::unique_ptr<App> app = *App::Create(std::move(config));
  const auto blocking = EchoOrHold([&](auto&) {
    saturated.count_down();
    release.wait();
  });
  ASSERT_TRUE(IsOk(app->Serve(Echo(), {.name = "quick"})) && IsOk(app->Serve(blocking, {.name = "slow"})));
  ASSERT_TRUE(IsOk(app->Start()));
  EXPECT_NE(app->runtime("slow"), app->runtime());
  EXPECT_EQ(app->runtime("other"), nullptr);

  RawPeer first(*app->address("slow"));
  RawPeer second(*app->address("slow"));
  // Both are accepted before either blocks a thread, which on merge may be the one that accepts.
  for (RawPeer* peer : {&first, &second}) ASSERT_TRUE(peer->Send(kSayHello, "") && peer->Receive());
  for (RawPeer* peer : {&first, &second}) ASSERT_TRUE(peer->Send(kSayHello, Body("hold")));
  EXPECT_TRUE(saturated.wait_for(kPatience));
  const Greeter::Client quick = ConnectTo<Greeter>(*app, *app->address("quick"));
  for (int i = 0; i < 50; ++i) EXPECT_EQ(Text(quick.SayHello(Hello("hi"))), "hi");
  release.count_down();
  EXPECT_TRUE(first.Receive() && second.Receive());
}

TEST_P(AppTest, ClientOnAnotherInstanceResumesItsCallerAtHome) {
  const auto server = StartServer(Echo());
  Config config = MakeConfig(GetParam(), 1);
  config.thread_models.push_back({.instance_name = "io", .model = test::MakeModel(ModelKind::kMerge, 1)});
  const std::unique_ptr<App> app = *App::Create(std::move(config));
  const auto client =
      ConnectTo<Greeter>(*app, *server->address(), {.timeout = kPatience, .threadmodel_instance_name = "io"});
  RunOn(*app->runtime(), [&] {
    const pid_t home = gettid();
    EXPECT_EQ(Text(client.SayHello(Hello("hi"))), "hi");
    EXPECT_EQ(gettid(), home);
    EXPECT_EQ(client.async().SayHello({}).Then([](const auto&) { return gettid(); }).Get(), home);
  });
}

TEST(MergeAppTest, ServesThousandsOfServicesInLinearTime) {
  const auto app = *App::Create(MakeConfig(ModelKind::kMerge));
  const TimePoint give_up = After(kPatience);
  for (int index = 0; index < 10'000; ++index) {
    auto service = std::make_shared<RawService>("s" + std::to_string(index));
    service->On("/" + service->service_name() + "/Get", [](auto&, auto&, auto&) { return Status(); });
    ASSERT_TRUE(IsOk(app->Serve(service)));
    ASSERT_FALSE(HasPassed(give_up)) << index;
  }
}

TEST_P(AppTest, StopFinishesCallsInFlightAndRefusesNewOnesAsNotRun) {
  const auto backend = StartServer(Echo());
  Event started;
  Event release;
  const Pair pair = StartProxy(*backend->address(), [&](const Greeter::Client& client) {
    return EchoOrHold([&, client](ServerContext& context) {
      started.Set();
      release.Wait();
      EXPECT_EQ(Text(client.SayHello(Hello("hi"), context.Child())), "hi") << "clients work during the drain";
    });
  });
  RawPeer idle(pair.address());
  auto in_flight = pair.client.async().SayHello(Hello("hold"));
  ASSERT_TRUE(started.WaitFor(kPatience));
  const std::jthread stopper([&] { EXPECT_TRUE(IsOk(pair.server->Stop())); });
  EXPECT_TRUE(Eventually([&] { return pair.server->stopping().stop_requested(); }));
  const Status refused = pair.client.SayHello({}).status();
  EXPECT_TRUE(Is(refused, StatusCode::kUnavailable, "the server is stopping") && refused.not_run());
  EXPECT_TRUE(idle.WaitForClose());
  release.Set();
  EXPECT_EQ(Text(std::move(in_flight).Get()), "hold");
}

TEST_P(AppTest, StopRunsOneWayCallsOnConnectionsNotYetAccepted) {
  std::atomic<int> handled = 0;
  const auto server = StartServer(EchoOrHold([&](auto&) { ++handled; }), {}, 1);
  Event busy;
  Spawn(*server->runtime(), [&] {
    busy.Set();
    while (!server->stopping().stop_requested()) std::this_thread::sleep_for(1ms);
    std::this_thread::sleep_for(20ms);
  });
  busy.Wait();
  RawPeer peer(*server->address());
  peer.Queue({.one_way = true, .method = kSayHello}, Body("hold"));
  ASSERT_TRUE(peer.Flush());
  EXPECT_TRUE(IsOk(server->Stop()));
  EXPECT_EQ(handled, 1);
}

TEST_P(AppTest, StopCancelsHandlersThatOutlastTheDrain) {
  Event started;
  const auto service = EchoOrHold([&](ServerContext& context) {
    Event cancelled;
    const std::stop_callback on_cancel(context.cancellation(), [&] { cancelled.Set(); });
    started.Set();
    cancelled.Wait();
  });
  const Pair pair = PairWith(StartImpatient(service, 1500ms));
  auto reply = pair.client.async().SayHello(Hello("hold"));
  ASSERT_TRUE(started.WaitFor(kPatience));
  EXPECT_TRUE(IsOk(pair.server->Stop()));
  EXPECT_FALSE(std::move(reply).Get().ok());
}

TEST_P(AppTest, StopGivesUpOnAHandlerThatNeverEndsWhileAClientKeepsSending) {
  const auto started = std::make_shared<Event>();
  const auto service = EchoOrHold([started](auto&) {
    started->Set();
    Event().Wait();
  });
  const TemporaryFolder folder;
  Config config = ConfigWith({.unix_path = folder / "socket"});
  config.server.stop_max_wait_time = 300ms;
  Pair pair = PairWith(StartApp(std::move(config), service));
  auto stuck = pair.client.async().SayHello(Hello("hold"));
  ASSERT_TRUE(started->WaitFor(kPatience));
  const std::jthread sender([&pair, end = After(kPatience)](const std::stop_token& stop) {
    while (!stop.stop_requested() && !HasPassed(end)) {
      const Status status = pair.client.SayHello({}).status();
      EXPECT_TRUE(status.ok() || Is(status, StatusCode::kUnavailable)) << status;
    }
  });
  const TimePoint start = Clock::now();
  EXPECT_TRUE(Is(pair.server->Stop(), StatusCode::kDeadlineExceeded, "stop_max_wait_time"));
  pair.server.reset();
  EXPECT_GE(Clock::now() - start, 300ms);
  EXPECT_LT(Clock::now() - start, 5s);
  EXPECT_TRUE(Is(std::move(stuck).Get().status(), StatusCode::kUnavailable));
}

TEST_P(AppTest, AnAppWhoseLastTaskEndsLateIsStillFreed) {
  auto service = std::make_shared<EchoService>();
  const std::weak_ptr<Service> watched = service;
  Config config = ConfigWith({});
  config.server.stop_max_wait_time = 100ms;
  std::unique_ptr<App> app = StartApp(std::move(config), std::move(service));
  Event release;
  Spawn(*app->runtime(), [&release] { release.Wait(); });
  EXPECT_TRUE(Is(app->Stop(), StatusCode::kDeadlineExceeded));
  EXPECT_TRUE(Is(app->Stop(), StatusCode::kDeadlineExceeded));
  release.Set();
  EXPECT_TRUE(Eventually([&] { return app->Stop().ok(); }));
  app.reset();
  EXPECT_TRUE(watched.expired());
}

TEST_P(AppTest, StopWaitsForBackgroundTasks) {
  bool ended = false;
  const std::unique_ptr<App> app = NewApp();
  Spawn(*app->runtime(), [&ended, stopping = app->stopping()] {
    while (!stopping.stop_requested()) SleepFor(1ms);
    SleepFor(10ms);
    ended = true;
  });
  EXPECT_TRUE(IsOk(app->Stop()));
  EXPECT_TRUE(ended);
}

TEST_P(AppTest, StopEndsCallsThatGetNoReply) {
  RawServer silent;
  silent.Listen();
  Config config = MakeConfig(GetParam());
  config.server.stop_max_wait_time = 100ms;
  std::unique_ptr<App> app = *App::Create(std::move(config));
  auto reply = ConnectTo<Greeter>(*app, silent.address(), {.timeout = 0ms}).async().SayHello({});
  app.reset();
  EXPECT_TRUE(Is(std::move(reply).Get().status(), StatusCode::kUnavailable, "the client has stopped"));
}

TEST_P(AppTest, ClientsOutliveTheirApp) {
  const auto server = StartServer(Echo());
  for (int round = 0; round < 5; ++round) {
    std::unique_ptr<App> app = NewApp();
    const Greeter::Client used = ConnectTo<Greeter>(*app, *server->address());
    const Greeter::Client unused = ConnectTo<Greeter>(*app, *server->address());
    Latch calling(2);
    const auto call_until_stopped = [&](bool async) {
      const auto call = [&] { return (async ? used.async().SayHello({}).Get() : used.SayHello({})).status(); };
      Status status = call();
      calling.count_down();
      for (const TimePoint end = After(kPatience); status.ok() && !HasPassed(end);) status = call();
      EXPECT_TRUE(Is(status, StatusCode::kUnavailable, "the client has stopped") && status.not_run()) << status;
    };
    const std::jthread blocking(call_until_stopped, false);
    const std::jthread with_futures(call_until_stopped, true);
    calling.wait();
    app.reset();
    EXPECT_TRUE(Is(unused.one_way().SayHello({}), StatusCode::kUnavailable));
    RunOn(*server->runtime(),
          [&] { EXPECT_TRUE(Is(used.async().SayHello({}).Get().status(), StatusCode::kUnavailable)); });
  }
}

TEST_P(AppTest, LeaksNoDescriptor) {
  const auto open_descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), std::filesystem::directory_iterator());
  };
  const auto at_start = open_descriptors();
  {
    const RawServer closed;
    const Pair pair = StartPair(Echo());
    ASSERT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
    const auto while_serving = open_descriptors();
    for (int i = 0; i < 30; ++i) {
      EXPECT_TRUE(ConnectTo<Greeter>(*pair.caller, pair.address()).SayHello({}).ok());
      EXPECT_FALSE(ConnectTo<Greeter>(*pair.caller, closed.address()).SayHello({}).ok());
      RawPeer peer(pair.address());
      ASSERT_TRUE(peer.Send(kSayHello, Body(i % 3 == 0 ? "big:1000000" : "sleep:1000")));
      if (i % 2 == 0) peer.Reset();
    }
    EXPECT_TRUE(Eventually([&] { return open_descriptors() <= while_serving; }));
  }
  EXPECT_LE(open_descriptors(), at_start);
}

}  // namespace
}  // namespace trpc::test
