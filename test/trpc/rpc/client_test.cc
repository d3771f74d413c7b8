// A client's connections: one-way calls, reconnecting, several endpoints, and its limits.

#include <algorithm>
#include <atomic>
#include <map>
#include <optional>
#include <vector>

#include "test/trpc/rpc/fixture.h"
#include "trpc/codec/wire_code.h"
#include "trpc/internal/client/retry.h"
#include "trpc/runtime/spawn.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

std::shared_ptr<Service> Named(const std::string& name) {
  return Handle([name](auto&, auto&, HelloReply& reply) {
    reply.set_msg(name);
    return Status();
  });
}

Greeter::Client ConnectToAll(App& app, const std::vector<Address>& endpoints,
                             ClientConfig config = {.timeout = kPatience}) {
  for (const Address& endpoint : endpoints) config.target += (config.target.empty() ? "" : ", ") + endpoint.ToString();
  return *app.Connect<Greeter>(std::move(config));
}

// A client whose server is played by the test.
class ClientTest : public RpcTest {
 protected:
  Greeter::Client Connect(ClientConfig config = {.timeout = kPatience}) {
    return ConnectTo<Greeter>(*app_, server_.address(), std::move(config));
  }

  // Answers the next request with this body.
  static bool Answer(RawPeer& peer, std::string_view body) {
    const std::optional<Frame> request = peer.Receive();
    if (request) peer.Queue({.id = request->id}, body);
    return request && peer.Flush();
  }

  RawServer server_;
  const std::unique_ptr<App> app_ = NewApp();
};
TRPC_ON_EVERY_MODEL(ClientTest);

TEST_P(ClientTest, OneWayCallsLeaveInOrderFromThreadsAndTasks) {
  constexpr int kCalls = 2000;
  server_.Listen();
  for (const bool from_task : {false, true}) {
    const auto send = [client = Connect()] {
      for (int i = 0; i < kCalls; ++i) ASSERT_TRUE(IsOk(client.one_way().SayHello(Hello(std::to_string(i)))));
    };
    const std::jthread sender([&] { from_task ? Spawn(*app_->runtime(), send).Get() : send(); });
    RawPeer peer = server_.Accept();
    for (int i = 0; i < kCalls; ++i) {
      Frame request;
      ASSERT_TRUE(peer.Receive(request) && request.one_way);
      ASSERT_EQ(request.body.ToString(), Body(std::to_string(i)));
    }
  }
}

TEST_P(ClientTest, OneWaySenderIsHeldBackAndWhatWasAcceptedArrives) {
  server_.Listen();
  const Greeter::Client client = Connect({.timeout = kPatience, .send_queue_capacity = 1});
  const HelloRequest request = Hello(std::string(20'000, 'x'));
  size_t accepted = 0;
  Status status;
  // From a task, so that a burst of calls is accepted just before the connection is found to be congested.
  RunOn(*app_->runtime(), [&] {
    for (; accepted < 10'000; ++accepted) {
      status = client.one_way().SayHello(request, {.timeout = accepted == 0 ? Duration(kPatience) : 200ms});
      if (!status.ok()) break;
    }
  });
  EXPECT_TRUE(status.not_run()) << status << " after " << accepted << " calls to a server that reads nothing";
  SleepFor(250ms);  // Past the timeouts of the accepted calls.

  const std::jthread stopper([this] { EXPECT_TRUE(IsOk(app_->Stop())); });
  size_t arrived = 0;
  for (RawPeer peer = server_.Accept(); peer.Receive();) ++arrived;
  EXPECT_EQ(arrived, accepted);
}

TEST_P(ClientTest, ClosingDeliversOneWayCallsThoughTheServerSendsMore) {
  server_.Listen();
  ASSERT_TRUE(IsOk(Connect().one_way().SayHello(Hello(std::string(size_t{512} << 10, 'x')))));
  RawPeer peer = server_.Accept();
  SleepFor(50ms);  // A slow reader, so that the end of the call waits in the client's kernel.
  peer.Queue({.id = 12345}, Body("late"));
  ASSERT_TRUE(peer.Flush());
  EXPECT_TRUE(peer.Receive());
  EXPECT_TRUE(peer.WaitForClose());
}

TEST_P(ClientTest, OneWayCallsSurviveStoppingBothAppsAtOnce) {
  for (const int calls : {1, 1, 1, 1, 1, 3000}) {
    std::atomic<int> handled = 0;
    const Pair pair = StartPair(EchoOrHold([&](ServerContext& context) { handled += context.one_way() ? 1 : 0; }));
    for (int i = 0; i < calls; ++i) ASSERT_TRUE(IsOk(pair.client.one_way().SayHello(Hello("hold"))));
    EXPECT_TRUE(IsOk(pair.caller->Stop()));
    EXPECT_TRUE(IsOk(pair.server->Stop()));
    EXPECT_EQ(handled, calls);
  }
}

TEST_P(ClientTest, RetriesAgainstAClosedPortAreOrdinaryErrors) {
  const Greeter::Client client = Connect();
  const std::string expected = "UNAVAILABLE: trpc.test.helloworld.Greeter/SayHello: connect to " +
                               server_.address().ToString() + ": Connection refused";
  const Status status = client.one_way().SayHello({});
  EXPECT_EQ(status.ToString(), expected);
  EXPECT_EQ(status.wire_code(), wire_code::kConnect);
  EXPECT_TRUE(status.not_run());

  std::function<Future<int>(int)> retry = [&](int tries) {
    return client.async().SayHello({}).Then([&, tries](const Result<HelloReply>& reply) {
      EXPECT_EQ(Text(reply), expected);
      return tries < 1000 ? retry(tries + 1) : Spawn([tries] { return tries; });
    });
  };
  EXPECT_EQ(Spawn(*app_->runtime(), [&] { return retry(1); }).Get(), 1000);
}

TEST_P(ClientTest, ReconnectsToARestartedServer) {
  const TemporaryFolder folder;
  Pair pair = StartPair(Named("first"), {.unix_path = folder / "socket"});
  EXPECT_EQ(Text(pair.client.SayHello({})), "first");
  pair.server.reset();
  EXPECT_TRUE(Is(pair.client.SayHello({}).status(), StatusCode::kUnavailable));
  pair.server = StartServer(Named("second"), {.unix_path = folder / "socket"});
  EXPECT_TRUE(Eventually([&] { return Text(pair.client.SayHello({})) == "second"; }));
}

TEST(BackoffTest, DoublesUpToOneSecond) {
  const TemporaryFolder folder;
  const Address address = *Address::FromUnixPath(folder / "socket");
  const std::unique_ptr<App> app = *App::Create(MakeConfig(ModelKind::kFiberV2));
  const Greeter::Client client = ConnectTo<Greeter>(*app, address);
  // The cause of failure is switched after each attempt, so the message shows when the next has been made.
  std::vector<TimePoint> attempts;
  const TimePoint start = Clock::now();
  for (int i = 0; i < 11; ++i) {
    std::optional<RawServer> refusing;
    if (i % 2 == 0) refusing.emplace(address);
    const std::string_view cause = refusing ? "Connection refused" : "No such file";
    ASSERT_TRUE(Eventually([&] { return Is(client.SayHello({}).status(), StatusCode::kUnavailable, cause); }));
    attempts.push_back(Clock::now());
    std::filesystem::remove(address.unix_path());
  }
  // Jitter takes up to a quarter off each wait. Without the cap, the last would be at least 3.8 s.
  EXPECT_GE(attempts[7] - start, (10ms + 20ms + 40ms + 80ms + 160ms + 320ms + 640ms) * 3 / 4);
  EXPECT_LT(attempts[10] - attempts[9], 3s);
}

TEST_P(ClientTest, LostConnectionFailsItsCallsWithoutSendingThemAgain) {
  server_.Listen();
  const Greeter::Client client = Connect();
  auto lost = client.async().SayHello(Hello("lost"));
  RawPeer first = server_.Accept();
  ASSERT_TRUE(first.Receive());
  first.Reset();
  const Status status = std::move(lost).Get().status();
  EXPECT_TRUE(Is(status, StatusCode::kUnavailable, "connection to " + server_.address().ToString()));
  EXPECT_EQ(status.wire_code(), wire_code::kNetwork);
  EXPECT_FALSE(status.not_run());

  auto next = client.async().SayHello(Hello("next"));
  RawPeer second = server_.Accept();
  ASSERT_TRUE(Answer(second, Body("again")));
  EXPECT_EQ(Text(std::move(next).Get()), "again");
}

TEST_P(ClientTest, BadRepliesAreErrors) {
  server_.Listen();
  const Greeter::Client client = Connect();
  auto unreadable = client.async().SayHello({});
  RawPeer peer = server_.Accept();
  peer.Queue({.id = 12345}, Body("nobody asked"));
  ASSERT_TRUE(Answer(peer, "\xff\xff\xff"));
  EXPECT_EQ(std::move(unreadable).Get().status().wire_code(), wire_code::kClientDecode);

  auto garbled = client.async().SayHello({});
  ASSERT_TRUE(peer.Receive());
  peer.QueueBytes("HTTP/1.1 400 Bad Request\r\n\r\n");
  ASSERT_TRUE(peer.Flush());
  EXPECT_EQ(std::move(garbled).Get().status().wire_code(), wire_code::kClientDecode);
  EXPECT_TRUE(peer.WaitForClose());
}

TEST_P(ClientTest, RefusesRepliesOverMaxPacketSize) {
  const Pair pair = StartPair(Echo(), {}, {.timeout = kPatience, .max_packet_size = 1000});
  for (const Compression compression : {Compression::kNone, Compression::kGzip}) {
    const Status status = pair.client.SayHello(Hello("big:5000"), {.compression = compression}).status();
    EXPECT_EQ(status.wire_code(), wire_code::kClientDecode) << status;
    EXPECT_NE(status.message().find("1000"), std::string_view::npos) << status;
    EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
  }
}

TEST_P(ClientTest, RefusesCallsPastSendQueueCapacity) {
  server_.Listen();
  const Greeter::Client client = Connect({.timeout = kPatience, .send_queue_capacity = 1'000'000});
  std::stop_source source;
  const CallOptions options{.cancellation = source.get_token(), .attachment = Buffer(std::string(1'000'000, 'x'))};
  std::vector<Future<Result<HelloReply>>> replies(100);
  for (auto& reply : replies) reply = client.async().SayHello({}, options);
  const RawPeer deaf = server_.Accept();
  EXPECT_TRUE(Eventually([&] { return std::ranges::any_of(replies, [](auto& reply) { return reply.ready(); }); }));
  source.request_stop();
  int refused = 0;
  for (auto& reply : replies) {
    const Status status = std::move(reply).Get().status();
    if (status.code() == StatusCode::kCancelled) continue;
    EXPECT_TRUE(Is(status, StatusCode::kResourceExhausted, "send_queue_capacity") && status.not_run()) << status;
    ++refused;
  }
  EXPECT_GT(refused, 0);
}

TEST_P(ClientTest, ClosesAnIdleConnectionButNotOneWithACall) {
  server_.Listen();
  const Greeter::Client client = Connect({.timeout = kPatience, .idle_time = 20ms});
  for (int round = 0; round < 2; ++round) {
    auto reply = client.async().SayHello({});
    RawPeer peer = server_.Accept();
    EXPECT_FALSE(reply.WaitFor(60ms));
    ASSERT_TRUE(Answer(peer, Body("slow")));
    EXPECT_EQ(Text(std::move(reply).Get()), "slow");
    EXPECT_TRUE(peer.WaitForClose());
  }
}

TEST_P(ClientTest, DroppingTheLastCopyClosesTheConnectionAfterItsCalls) {
  server_.Listen();
  auto reply = Connect().async().SayHello({});
  RawPeer peer = server_.Accept();
  ASSERT_TRUE(Answer(peer, Body("hi")));
  EXPECT_EQ(Text(std::move(reply).Get()), "hi");
  EXPECT_TRUE(peer.WaitForClose());
}

TEST_P(ClientTest, ConnectTimeoutMovesOnWithTheTimeThatIsLeft) {
  // With its backlog full, the kernel leaves further attempts unanswered.
  server_.Listen(0);
  const RawPeer filler(server_.address());
  const ClientConfig config{.timeout = kPatience, .connect_timeout = 100ms};
  EXPECT_TRUE(Is(Connect(config).SayHello({}).status(), StatusCode::kUnavailable, "connect_timeout"));

  RawServer live;
  live.Listen();
  const Greeter::Client client = ConnectToAll(*app_, {server_.address(), live.address()}, config);
  auto one = client.async().SayHello({});
  auto other = client.async().SayHello({});
  RawPeer peer = live.Accept();
  Frame direct;
  Frame moved;
  ASSERT_TRUE(peer.Receive(direct) && peer.Receive(moved));
  EXPECT_LE(moved.timeout, kPatience - 100ms);
}

TEST_P(ClientTest, SilentEndpointHoldsUpOnlyTheCallThatTriesItAgain) {
  server_.Listen(0);
  const RawPeer filler(server_.address());
  const auto live = StartServer(Echo());
  const Greeter::Client client =
      ConnectToAll(*app_, {server_.address(), *live->address()}, {.timeout = kPatience, .connect_timeout = 500ms});
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(client.SayHello({}).ok());
  SleepFor(20ms);  // Past the first backoff.
  int held_up = 0;
  for (int i = 0; i < 20; ++i) held_up += client.async().SayHello({}).WaitFor(200ms) ? 0 : 1;
  EXPECT_LT(held_up, 6);
}

TEST_P(ClientTest, CallsTakeTurnsAmongTheReachableEndpoints) {
  const auto a = StartServer(Named("a"));
  const auto b = StartServer(Named("b"));
  const auto count_replies = [](const Greeter::Client& client) {
    std::map<std::string, int> counts;
    for (int i = 0; i < 60; ++i) ++counts[Text(client.SayHello({}))];
    return counts;
  };
  const ClientConfig in_turn{.load_balance = LoadBalance::kRoundRobin, .timeout = kPatience};
  const std::map<std::string, int> even = {{"a", 30}, {"b", 30}};
  EXPECT_EQ(count_replies(ConnectToAll(*app_, {*a->address(), *b->address()}, in_turn)), even);
  const RawServer closed;
  EXPECT_EQ(count_replies(ConnectToAll(*app_, {*a->address(), server_.address(), closed.address()})).at("a"), 60);
  auto counts =
      count_replies(ConnectToAll(*app_, {server_.address(), closed.address(), *a->address(), *b->address()}, in_turn));
  EXPECT_EQ(counts["a"] + counts["b"], 60);
  EXPECT_GE(counts["b"], 25) << "the turns of endpoints that are down are shared among the rest";
}

TEST_P(ClientTest, CallFailsOverAfterItsClientIsDropped) {
  const RawServer closed;
  const auto server = StartServer(Echo());
  const std::string target = closed.address().ToString() + "," + server->address()->ToString();
  for (int i = 0; i < 10; ++i) {
    Future<Result<HelloReply>> reply = server->Connect<Greeter>({.target = target})->async().SayHello(Hello("hi"));
    EXPECT_EQ(Text(std::move(reply).Get()), "hi");
  }
}

TEST_P(ClientTest, FailsOnceEveryEndpointHasRefused) {
  const RawServer other;
  const Status status = ConnectToAll(*app_, {server_.address(), other.address()}).SayHello({}).status();
  EXPECT_TRUE(Is(status, StatusCode::kUnavailable, "Connection refused") && status.not_run());
}

TEST_P(ClientTest, RoutingKeyKeepsItsEndpointWhileThatIsReachable) {
  const TemporaryFolder folder;
  const auto a = StartServer(Named("a"));
  auto b = StartServer(Named("b"), {.unix_path = folder / "b"});
  const Greeter::Client client = ConnectToAll(*app_, {*a->address(), *b->address()});
  const auto ask = [&client](const std::string& key) { return Text(client.SayHello({}, {.routing_key = key})); };
  std::map<std::string, std::string> key_of;
  for (int i = 0; i < 30; ++i) {
    const std::string key = "user" + std::to_string(i);
    const std::string home = ask(key);
    EXPECT_EQ(ask(key), home);
    RunOn(*app_->runtime(), [&] { EXPECT_EQ(ask(key), home); });
    key_of[home] = key;
  }
  ASSERT_EQ(key_of.size(), 2U);

  b.reset();
  EXPECT_TRUE(Eventually([&] { return ask(key_of["b"]) == "a"; }));
  EXPECT_EQ(ask(key_of["a"]), "a");
  b = StartServer(Named("b"), {.unix_path = folder / "b"});
  EXPECT_TRUE(Eventually([&] { return ask(key_of["b"]) == "b"; }));
}

TEST_P(ClientTest, AttemptThatIsNeverSentLeavesNothingToLaterCalls) {
  const Greeter::Client client = ConnectToAll(*app_, {server_.address()});
  ASSERT_TRUE(IsOk(app_->Stop()));
  EXPECT_TRUE(Is(client.SayHello({}, {.idempotent = true, .backup_request_delay = 1ms}).status(),
                 StatusCode::kUnavailable, "stopped"));
  std::vector<internal::ClientCall::Pointer> pooled(8);
  for (auto& call : pooled) EXPECT_EQ((call = internal::ClientCall::Take())->race, nullptr);
}

TEST(MergeClientTest, FutureThatFailsAtOnceNeedsItsMethodsNameNoLonger) {
  Config config = MakeConfig(ModelKind::kMerge, 1);
  config.metrics.enable = true;
  const auto app = *App::Create(std::move(config));
  const RawServer closed;
  const Stub stub = *app->OpenStub({.target = closed.address().ToString()});
  RunOn(*app->runtime(), [&] {
    std::string method(kSayHello);
    auto reply = stub.CallAsync<HelloReply>(method, HelloRequest(), {.timeout = 0ms});
    std::ranges::fill(method, '?');
    EXPECT_TRUE(Is(std::move(reply).Get().status(), StatusCode::kDeadlineExceeded));
  });
  EXPECT_EQ(app->metrics().RecentCalls().at(0).method, kSayHello);
}

// As when a TLS 1.3 server refuses the client's certificate after the first frames have left.
TEST(RemedyTest, StreamMovesOnOnlyUntilAConnectionHasTakenIt) {
  const Status refused = Status(StatusCode::kUnavailable, "refused").WithWireCode(wire_code::kNetwork).WithNotRun();
  internal::ClientCall call;
  call.frame.kind = Frame::Kind::kOpen;
  EXPECT_EQ(RemedyFor(call, refused, /*replied=*/false, {}), internal::Remedy::kOtherEndpoint);
  call.frame.id = 1;
  EXPECT_EQ(RemedyFor(call, refused, /*replied=*/false, {}), internal::Remedy::kNone);
}

}  // namespace
}  // namespace trpc::test
