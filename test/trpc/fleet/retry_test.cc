// Retries, backup requests and their budget.

#include <algorithm>

#include "stock.trpc.pb.h"
#include "test/trpc/fleet/fixture.h"
#include "trpc/codec/trpc/internal/wire_status.h"
#include "trpc/codec/wire_code.h"
#include "trpc/raw_service.h"
#include "trpc/runtime/sync/event.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

const Status kOverloaded = Status(StatusCode::kResourceExhausted, "overloaded").WithNotRun();

// A server that fails every call with one status, and counts them.
class Refuser {
 public:
  explicit Refuser(const Status& status) {
    server_.Listen();
    thread_ = std::jthread([this, status] {
      RawPeer peer = server_.Accept();
      while (std::optional<Frame> request = peer.Receive()) {
        ++calls;
        Frame reply;
        reply.id = request->id;
        reply.status = status;
        peer.Queue(reply);
        peer.Flush();
      }
    });
  }
  Address address() const { return server_.address(); }

  std::atomic<int> calls = 0;

 private:
  RawServer server_;
  std::jthread thread_;
};

TEST_P(FleetTest, RefusedCallGoesElsewhereWholeInEveryStyle) {
  const auto server = StartServer(Handle([](ServerContext& context, const HelloRequest& request, HelloReply& reply) {
    reply.set_msg(request.msg() + std::string(context.metadata().Find("k").value_or("")) +
                  context.attachment().ToString());
    return Status();
  }));
  const std::string large(5000, 'x');
  const CallOptions options{.metadata = {{"k", "v"}}, .attachment = Buffer("a")};
  Refuser refuser(kOverloaded);
  const Stub stub = *app_->OpenStub({.target = refuser.address().ToString() + "," + server->address()->ToString(),
                                     .load_balance = LoadBalance::kRoundRobin});
  const Greeter::Client client(stub);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(Text(client.SayHello(Hello("m"), options)), "mva");
  for (int i = 0; i < 2; ++i) EXPECT_EQ(Text(client.async().SayHello(Hello(large), options).Get()), large + "va");
  for (int i = 0; i < 2; ++i) EXPECT_EQ(*stub.CallRaw(kSayHello, Buffer(Body("m")), options), Body("mva"));
  EXPECT_EQ(refuser.calls, 3);
}

// Its unary methods fail twice in every three calls.
class FlakyStock final : public Stock::Service {
 public:
  explicit FlakyStock(std::string name = "") : name_(std::move(name)) {}

  Status Count(ServerContext& context, const Item& request, Item& reply) override {
    reply.set_name(request.name() + std::string(context.metadata().Find("k").value_or("")));
    return ++calls % 3 == 0 ? Status() : Status(StatusCode::kUnavailable, "later");
  }
  Status Take(ServerContext& context, const Item& request, Item& reply) override {
    return Count(context, request, reply);
  }
  Status Follow(ServerContext& /*context*/, const Item& request, ServerWriter<Item> replies) override {
    Item item;
    item.set_name(request.name() + name_);
    replies.Write(item);
    return {};
  }

  std::atomic<int> calls = 0;

 private:
  const std::string name_;
};

TEST_P(FleetTest, MethodsThatTheProtoMarksAreRetriedOnEveryProtocol) {
  Item item;
  item.set_name("nail");
  for (const char* protocol : {"trpc", "grpc", "http"}) {
    SCOPED_TRACE(protocol);
    const auto stock = std::make_shared<FlakyStock>();
    const auto server = StartServer(stock);
    const auto client = ConnectTo<Stock>(*app_, *server->address(), {.protocol = protocol, .timeout = kPatience});
    const Result<Item> counted = client.Count(item, {.metadata = {{"k", "s"}}});
    EXPECT_EQ(counted.ok() ? counted->name() : counted.status().ToString(), "nails");
    EXPECT_TRUE(Is(client.Take(item).status(), StatusCode::kUnavailable, "later"));
    EXPECT_EQ(stock->calls, 4);
  }
  EXPECT_TRUE(Is(app_->Connect<Stock>({.target = "unix:/none", .idempotent_methods = {"Tkae"}}).status(),
                 StatusCode::kInvalidArgument, "did you mean \"Take\""));
}

TEST_P(FleetTest, StreamsAreBalancedAndMoveOnFromAClosedPort) {
  const auto a = StartServer(std::make_shared<FlakyStock>("a"));
  const auto b = StartServer(std::make_shared<FlakyStock>("b"));
  const RawServer closed;
  const std::string target =
      closed.address().ToString() + "," + a->address()->ToString() + "," + b->address()->ToString();
  for (const auto& [protocol, shared] : {std::pair("trpc", true), {"trpc", false}, {"grpc", true}, {"grpc", false}}) {
    const auto client = *app_->Connect<Stock>({.target = target,
                                               .load_balance = LoadBalance::kRoundRobin,
                                               .protocol = protocol,
                                               .timeout = kPatience,
                                               .is_conn_complex = shared});
    Counts counts;
    Item item;
    for (int i = 0; i < 12; ++i) {
      item.set_name("to ");
      const auto stream = client.Follow(item);
      EXPECT_TRUE(stream.Read(item) && stream.Finish().ok()) << stream.status();
      ++counts[item.name()];
    }
    EXPECT_EQ(counts["to a"] + counts["to b"], 12);
    EXPECT_EQ(counts.size(), 2U);
    EXPECT_TRUE(counts["to a"] > 0 && counts["to b"] > 0);
    EXPECT_GT(StateOf(closed.address()).failures, 0U);
    EXPECT_TRUE(Eventually([&] { return StateOf(*a->address()).in_flight == 0U; }));
  }
}

TEST_P(FleetTest, StreamReinstatesItsEndpointWhileItIsStillOpen) {
  const auto echo = [](const std::atomic<bool>& broken) {
    auto service = std::make_shared<RawService>("echo");
    service->OnAnyStream([&broken](ServerContext&, ServerStream<Buffer, Buffer>& stream) {
      for (Buffer message; stream.Read(message) && !broken;) stream.Write(message);
      return broken ? Status(StatusCode::kInternal, "broken") : Status();
    });
    return service;
  };
  for (const char* protocol : {"trpc", "grpc"}) {
    for (const BackendHealth ailment : {BackendHealth::kFailing, BackendHealth::kUnreachable}) {
      SCOPED_TRACE(testing::Message() << protocol << ' ' << static_cast<int>(ailment));
      const std::atomic<bool> never = false;
      std::atomic<bool> broken = true;
      const TemporaryFolder folder;
      const auto start = [&] { return StartServer(echo(broken), {.unix_path = folder / "ill"}); };
      const Address address = *Address::FromUnixPath(folder / "ill");
      const auto well = StartServer(echo(never));
      auto ill = ailment == BackendHealth::kFailing ? start() : nullptr;
      app_ = *App::Create(MakeConfig(GetParam(), /*workers=*/1));
      const Stub stub = *app_->OpenStub({.target = well->address()->ToString() + "," + address.ToString(),
                                         .load_balance = LoadBalance::kRoundRobin,
                                         .protocol = protocol,
                                         .timeout = kPatience});
      // Only those that the ill one has answered are kept, and they never end.
      std::deque<ClientStream<Buffer, Buffer>> open;
      const auto comes_to = [&](BackendHealth health) {
        return Eventually([&] {
          const auto& stream = open.emplace_back(stub.Open("/a.B/Echo", CallShape::kBidiStream));
          Buffer reply;
          if (!stream.Write(Buffer("hi")) || !stream.Read(reply) || StateOf(address).in_flight < open.size())
            open.pop_back();
          return StateOf(address).health == health;
        });
      };
      ASSERT_TRUE(comes_to(ailment));
      broken = false;
      if (ill == nullptr) ill = start();
      EXPECT_TRUE(comes_to(BackendHealth::kHealthy));
      EXPECT_FALSE(open.empty());
    }
  }
}

TEST_P(FleetTest, EndpointWhoseStreamsSucceedAgainWinsItsShareBack) {
  std::atomic<bool> broken = true;
  std::atomic<int> visits = 0;
  const auto serve = [](const std::function<Status()>& outcome) {
    auto service = std::make_shared<RawService>("streams");
    service->OnAnyStream([outcome](auto&, auto&) { return outcome(); });
    return StartServer(service);
  };
  const auto steady = serve([] { return Status(); });
  const auto mended = serve([&] {
    ++visits;
    return broken ? Status(StatusCode::kNotFound, "not yet") : Status();
  });
  const Stub stub = *app_->OpenStub({.target = steady->address()->ToString() + "," + mended->address()->ToString()});
  const auto visits_in = [&](int streams) {
    for (int i = 0; i < streams; ++i) std::ignore = stub.Open("/a.B/C", CallShape::kBidiStream).Finish();
    return visits.exchange(0);
  };
  EXPECT_LT(visits_in(200), 50);
  broken = false;
  visits_in(800);
  EXPECT_GT(visits_in(200), 50);
}

TEST_P(FleetTest, StreamFromBeforeAnEjectionDoesNotUndoIt) {
  auto service = std::make_shared<RawService>("broken");
  service->OnAny([](auto&, auto&, auto&) { return Status(StatusCode::kInternal, "no disk"); });
  service->OnAnyStream([](ServerContext&, ServerStream<Buffer, Buffer>& stream) {
    for (Buffer bytes; stream.Read(bytes);) stream.Write(bytes);
    return Status();
  });
  const auto broken = StartServer(service);
  const auto good = StartServer(Named("good"));
  const Stub stub = *app_->OpenStub({.target = broken->address()->ToString() + "," + good->address()->ToString(),
                                     .load_balance = LoadBalance::kRoundRobin,
                                     .timeout = kPatience});
  auto stream = stub.Open("/a.B/C", CallShape::kBidiStream);
  // Only the broken one has streams.
  if (Buffer echo; !stream.Write(Buffer("x")) || !stream.Read(echo))
    stream = stub.Open("/a.B/C", CallShape::kBidiStream);
  CountReplies(Greeter::Client(stub), 12);
  ASSERT_EQ(StateOf(*broken->address()).health, BackendHealth::kFailing);
  EXPECT_TRUE(IsOk(stream.Finish()));
  EXPECT_TRUE(Eventually([&] { return StateOf(*broken->address()).in_flight == 0U; }));
  EXPECT_EQ(StateOf(*broken->address()).health, BackendHealth::kFailing);
}

TEST_P(FleetTest, ThousandRetriesFromContinuationsDoNotDeepenTheStack) {
  const RawServer closed;
  const Greeter::Client client = Connect({closed.address()});
  Promise<Status> last;
  std::function<void(int)> retry = [&](int left) {
    client.async().SayHello({}).Then(
        [&, left](const Result<HelloReply>& reply) { left > 0 ? retry(left - 1) : last.SetValue(reply.status()); });
  };
  Future<Status> done = last.GetFuture();
  RunOn(*app_->runtime(), [&] { retry(1000); });
  const Status status = std::move(done).Get();
  EXPECT_TRUE(Is(status, StatusCode::kUnavailable, "Connection refused") && status.not_run());
  // The last continuations may not have left `retry` yet.
  EXPECT_TRUE(IsOk(app_->Stop()));
}

TEST_P(FleetTest, OneWayCallsMoveOnFromAClosedPort) {
  std::atomic<int> handled = 0;
  const auto server = StartServer(EchoOrHold([&](ServerContext&) { ++handled; }));
  const RawServer closed;
  const Greeter::Client client = Connect({closed.address(), *server->address()});
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(IsOk(client.one_way().SayHello(Hello("hold"))));
  EXPECT_TRUE(Eventually([&] { return handled == 100; }));
}

TEST_P(FleetTest, RetriesStopAtMaxAttemptsAndThenAtTheBudget) {
  Refuser refuser(kOverloaded);
  const Greeter::Client client = Connect({refuser.address()});
  const Status status = client.SayHello({}).status();
  EXPECT_TRUE(Is(status, StatusCode::kResourceExhausted) && status.not_run());
  EXPECT_EQ(refuser.calls, 3);
  CountReplies(client, 99);
  EXPECT_EQ(refuser.calls, 100 + 10);
}

TEST_P(FleetTest, AnswersRefillTheBudget) {
  std::atomic<int> failed = 0;
  const auto server = StartServer(Named("ok", [&](auto&, const HelloRequest& request) {
    if (request.msg().empty()) return Status();
    ++failed;
    return Status(StatusCode::kUnavailable, "later");
  }));
  const Greeter::Client client = Connect(
      {*server->address()}, {.idempotent_methods = {"SayHello"}, .retry_limit = {.max_tokens = 4, .token_ratio = 4}});
  const auto attempts = [&](const CallOptions& options = {}) {
    EXPECT_FALSE(client.SayHello(Hello("fail"), options).ok());
    return failed.exchange(0);
  };
  CountReplies(client, 2);
  EXPECT_EQ(attempts({.idempotent = false}), 1);
  EXPECT_EQ(attempts(), 2);
  CountReplies(client, 3);
  EXPECT_EQ(attempts(), 1);
  CountReplies(client, 1);
  EXPECT_EQ(attempts(), 2);
}

TEST_P(FleetTest, ProxyThatRelaysOverloadedIsNotCalledAgain) {
  Refuser backend(kOverloaded);
  std::atomic<int> ran = 0;
  const Pair proxy = StartProxy(backend.address(), [&](const Greeter::Client& client) {
    return Handle([&ran, client](auto&, const HelloRequest& request, auto&) {
      ++ran;
      return client.SayHello(request).status();
    });
  });
  const Status status = proxy.client.SayHello({}).status();
  EXPECT_TRUE(Is(status, StatusCode::kResourceExhausted, "overloaded"));
  EXPECT_FALSE(status.not_run());
  EXPECT_EQ(ran, 1);
}

TEST(RetryTest, AnotherFrameworksOverloadedIsNoProofThatNothingRan) {
  for (const int32_t ret : {wire_code::kServerOverload, wire_code::kServerRateLimited}) {
    const Status status = internal::FromWire({.ret = ret});
    EXPECT_EQ(status.code(), StatusCode::kResourceExhausted);
    EXPECT_FALSE(status.not_run());
  }
}

TEST_P(FleetTest, LostConnectionFailsNoIdempotentCallAndRepeatsNoOther) {
  constexpr int kCalls = 200;
  std::atomic<int> handled = 0;
  const auto survivor = StartServer(EchoOrHold([&](ServerContext&) { ++handled; }));
  for (const bool idempotent : {false, true}) {
    RawServer doomed;
    doomed.Listen();
    const Greeter::Client client =
        Connect({doomed.address(), *survivor->address()}, {.load_balance = LoadBalance::kRoundRobin});
    std::vector<Future<Result<HelloReply>>> replies(kCalls);
    for (auto& reply : replies) reply = client.async().SayHello(Hello("hold"), {.idempotent = idempotent});
    RawPeer peer = doomed.Accept();
    for (int i = 0; i < kCalls / 2; ++i) ASSERT_TRUE(peer.Receive());
    peer.Reset();
    int succeeded = 0;
    for (auto& reply : replies) succeeded += std::move(reply).Get().ok() ? 1 : 0;
    EXPECT_EQ(succeeded, idempotent ? kCalls : kCalls / 2);
    EXPECT_EQ(handled.exchange(0), succeeded);
  }
}

TEST_P(FleetTest, CallThatMayHaveRunOnceNeverSaysNotRun) {
  std::optional<RawServer> server(std::in_place);
  server->Listen();
  const TemporaryFolder folder;
  const Greeter::Client client = Connect({server->address(), *Address::FromUnixPath(folder / "none")});
  auto reply = client.async().SayHello({}, {.idempotent = true});
  RawPeer peer = server->Accept();
  ASSERT_TRUE(peer.Receive());
  server.reset();
  peer.Reset();
  Status status = std::move(reply).Get().status();
  EXPECT_TRUE(Is(status, StatusCode::kUnavailable, "connect to "));
  EXPECT_FALSE(status.not_run());
  EXPECT_EQ(std::move(status).Relayed().message().find("connect to "), std::string_view::npos);
}

TEST(RetryTest, ThousandClosedPortsAreAnOrdinaryError) {
  const TemporaryFolder folder;
  std::string target = "unix:" + folder / "0";
  for (int i = 1; i < 1000; ++i) target += ",unix:" + folder / std::to_string(i);
  const std::unique_ptr<App> app = *App::Create(MakeConfig(ModelKind::kMerge));
  const Status status = app->Connect<Greeter>({.target = target, .timeout = kPatience})->SayHello({}).status();
  EXPECT_TRUE(Is(status, StatusCode::kUnavailable, "connect to") && status.not_run());
}

TEST_P(FleetTest, RollingRestartFailsNoCallAndRunsNoneTwice) {
  const TemporaryFolder folder;
  std::mutex mutex;
  std::set<std::string> seen;
  const auto start = [&](const std::string& name) {
    const auto once = [&](auto&, const HelloRequest& request) {
      const std::lock_guard lock(mutex);
      return seen.insert(request.msg()).second ? Status() : Status(StatusCode::kAlreadyExists, "it ran twice");
    };
    return StartServer(Named(name, once), {.unix_path = folder / name}, 1);
  };
  std::map<std::string, std::unique_ptr<App>> servers;
  for (const char* name : {"a", "b"}) servers[name] = start(name);
  for (const bool multiplexed : {true, false}) {
    seen.clear();
    // No retry that the budget pays for is allowed.
    Load load(*app_, Connect({*servers["a"]->address(), *servers["b"]->address()},
                             {.is_conn_complex = multiplexed, .max_attempts = 1}));
    for (const char* name : {"a", "b", "a", "b"}) {
      servers[name].reset();
      load.Go(50);
      servers[name] = start(name);
    }
  }
}

// Each frame is whatever has arrived, so that a test can stand between a client and a server and hold bytes up.
class Wire final : public Protocol {
 public:
  static bool Pass(RawPeer& from, RawPeer& to) {
    const std::optional<Frame> bytes = from.Receive();
    if (bytes) to.QueueBytes(bytes->body.ToString());
    return bytes && to.Flush();
  }

  std::unique_ptr<Codec> NewServerCodec(const CodecOptions& /*options*/) const override {
    return std::make_unique<Bytes>();
  }
  std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const override { return NewServerCodec(options); }

 private:
  struct Bytes final : Codec {
    Result<bool> Decode(Buffer& input, Frame& frame) override {
      frame.body = std::move(input);
      return true;
    }
    Status Encode(Frame& /*frame*/, Buffer& /*output*/) override { return {}; }
  };
};

TEST_P(FleetTest, CallThatCrossesAStoppingServersCloseIsSentAgain) {
  const auto server = StartServer(Named("old"));
  RawServer address;
  address.Listen();
  const Greeter::Client client = Connect({address.address()});
  auto first = client.async().SayHello({});
  RawPeer near = address.Accept(Wire());
  RawPeer far(*server->address(), Wire());
  ASSERT_TRUE(Wire::Pass(near, far) && Wire::Pass(far, near));
  EXPECT_EQ(Text(std::move(first).Get()), "old");

  auto crossing = client.async().SayHello({});
  ASSERT_TRUE(near.Receive());
  ASSERT_TRUE(IsOk(server->Stop()));
  ASSERT_TRUE(Wire::Pass(far, near));
  EXPECT_TRUE(far.WaitForClose());
  near.Close();

  RawPeer successor = address.Accept();
  successor.Queue({.id = successor.Receive().value().id}, Body("new"));
  ASSERT_TRUE(successor.Flush());
  EXPECT_EQ(Text(std::move(crossing).Get()), "new");
}

TEST_P(FleetTest, ClientThatHasNotAskedGetsNoGoodbye) {
  const auto server = StartServer(Echo());
  RawPeer peer(*server->address());
  ASSERT_TRUE(peer.Send(kSayHello, "") && peer.Receive());
  ASSERT_TRUE(IsOk(server->Stop()));
  EXPECT_TRUE(peer.WaitForClose());
}

TEST_P(FleetTest, BackupRequestWinsAndTheLoserIsCancelled) {
  RawServer server;
  server.Listen();
  const Greeter::Client client = Connect({server.address()}, {.is_conn_complex = false, .backup_request_delay = 5ms});
  ReplyExtras extras;
  auto reply = client.async().SayHello(Hello("hi"), {.idempotent = true, .reply_extras = &extras});
  RawPeer loser = server.Accept();
  RawPeer winner = server.Accept();
  for (RawPeer* peer : {&loser, &winner}) EXPECT_EQ(peer->Receive().value().body, Body("hi"));
  Frame answer;
  answer.id = 1;
  answer.attachment = Buffer("extra");
  winner.Queue(answer);
  ASSERT_TRUE(winner.Flush());
  EXPECT_TRUE(IsOk(std::move(reply).Get().status()));
  EXPECT_EQ(extras.attachment, "extra");
  EXPECT_TRUE(loser.WaitForClose());

  auto once = client.async().SayHello({}, {.timeout = 50ms});
  EXPECT_TRUE(Is(std::move(once).Get().status(), StatusCode::kDeadlineExceeded));
  EXPECT_EQ(StateOf(server.address()).failures, 1U) << "a call that is not idempotent has one attempt";
}

TEST_P(FleetTest, CallWithABackupEndsOnceByTimeoutCancellationOrStop) {
  RawServer silent;
  silent.Listen();
  Config config = MakeConfig(GetParam());
  config.server.stop_max_wait_time = 100ms;
  app_ = *App::Create(std::move(config));
  const Greeter::Client client =
      Connect({silent.address()}, {.idempotent_methods = {"*"}, .backup_request_delay = 1ms});
  EXPECT_TRUE(Is(client.SayHello({}, {.timeout = 10ms}).status(), StatusCode::kDeadlineExceeded));
  std::stop_source source;
  auto cancelled = client.async().SayHello({}, {.cancellation = source.get_token()});
  auto stopped = client.async().SayHello({}, {.backup_request_delay = 1h});
  EXPECT_TRUE(Eventually([&] { return StateOf(silent.address()).in_flight == 3U; }));
  source.request_stop();
  EXPECT_TRUE(Is(std::move(cancelled).Get().status(), StatusCode::kCancelled));
  std::ignore = app_->Stop();
  EXPECT_TRUE(Is(std::move(stopped).Get().status(), StatusCode::kUnavailable, "stopped"));
  EXPECT_TRUE(Is(client.SayHello({}).status(), StatusCode::kUnavailable, "stopped"));
}

// The slow backend answers only when the test is over, so no call waited for it, however fast the machine.
TEST_P(FleetTest, BackupRequestsHideASlowBackendWhichGetsUnderATenthOfTheCalls) {
  constexpr int kCalls = 200;
  Event over;
  std::atomic<int> held = 0;
  const auto a = StartServer(Named("fast"));
  const auto b = StartServer(Named("fast"));
  const auto slow = StartServer(Named("slow", [&](auto&, auto&) {
    ++held;
    over.Wait();
    return Status();
  }));
  const Greeter::Client client =
      Connect({*a->address(), *b->address(), *slow->address()},
              {.idempotent_methods = {std::string(kSayHello)}, .backup_request_delay = 200ms});
  EXPECT_EQ(CountReplies(client, kCalls), (Counts{{"fast", kCalls}}));
  EXPECT_GT(held, 0);
  EXPECT_LT(held, kCalls / 10);
  over.Set();
}

TEST_P(FleetTest, RacesThatAreTooCloseToCallEndOnce) {
  const auto a = StartServer(Echo());
  const auto b = StartServer(Echo());
  const Greeter::Client client = Connect({*a->address(), *b->address()}, {.retry_limit = {.token_ratio = 1}});
  std::vector<Future<>> callers(4);
  for (Future<>& caller : callers) {
    caller = Spawn(*app_->runtime(), [&client] {
      for (int i = 1; i <= 100; ++i) {
        const std::string id = std::to_string(i);
        EXPECT_EQ(Text(client.SayHello(Hello(id), {.idempotent = true, .backup_request_delay = i * 5us})), id);
      }
    });
  }
  for (const Future<>& caller : callers) caller.Wait();
  EXPECT_TRUE(Eventually([&] { return StateOf(*a->address()).in_flight == 0U; }));
}

}  // namespace
}  // namespace trpc::test
