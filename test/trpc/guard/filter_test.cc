#include "trpc/filter.h"

#include <gmock/gmock.h>

#include <fstream>
#include <mutex>
#include <stdexcept>
#include <vector>

#include "test/trpc/rpc/fixture.h"
#include "trpc/codec/tlv/protocol.h"
#include "trpc/codec/wire_code.h"
#include "trpc/config/describe.h"
#include "trpc/config/keys.h"
#include "trpc/filters/bearer_token.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/this_task.h"
#include "trpc/stream.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Journal {
 public:
  void Add(std::string line) {
    const std::lock_guard lock(mutex_);
    lines_.push_back(std::move(line));
  }
  // Waits until there are `count` lines.
  std::vector<std::string> Take(size_t count = 0) {
    EXPECT_TRUE(Eventually([&] {
      const std::lock_guard lock(mutex_);
      return lines_.size() >= count;
    }));
    const std::lock_guard lock(mutex_);
    return std::exchange(lines_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;
};

// Notes both steps, and obeys the metadata under its name.
template <typename Call>
class Probe final : public Filter<Call> {
 public:
  Probe(std::string name, Journal& journal, bool waits) : name_(std::move(name)), journal_(journal), waits_(waits) {}

  Status OnRequest(Call& call) override {
    if (waits_) SleepFor(100us);
    journal_.Add(name_);
    const std::string order(call.metadata.Find(name_).value_or(""));
    if (order == "reject") return Status(StatusCode::kPermissionDenied, "rejected").WithContext("10.0.0.1");
    if (order == "throw") throw std::runtime_error("planted");
    call.metadata.Set("path", std::string(call.metadata.Find("path").value_or("")) + name_);
    call.state = order;
    return {};
  }
  void OnOutcome(Call& call, const Status& outcome) override {
    if (waits_) SleepFor(100us);
    journal_.Add(name_ + " " + std::string(StatusCodeName(outcome.code())));
    if (std::any_cast<std::string>(call.state) == "throw later") throw std::runtime_error("planted");
    if constexpr (std::same_as<Call, IncomingCall>) {
      call.context.reply_metadata().Set("last", name_);
    } else {
      call.reply_metadata.Set("client", name_);
    }
  }
  bool never_waits() const override { return !waits_; }

 private:
  const std::string name_;
  Journal& journal_;
  const bool waits_;
};

template <typename Call>
class ScriptedFilter final : public Filter<Call> {
 public:
  explicit ScriptedFilter(std::function<Status(Call&)> script) : script_(std::move(script)) {}
  Status OnRequest(Call& call) override { return script_(call); }

 private:
  std::function<Status(Call&)> script_;
};

constexpr std::string_view kRaw = "/test.Paths/Raw";
constexpr std::string_view kStream = "/test.Paths/Stream";

// Answers with the path that the filters have noted.
class Paths final : public Service {
 public:
  Paths() : Service("test.Paths", {}) {
    const auto path = [](ServerContext& context) { return Buffer(context.metadata().Find("path").value_or("")); };
    const Method::RawHandler raw = [path](ServerContext& context, const Buffer& /*request*/, Buffer& reply) {
      reply = path(context);
      return Status();
    };
    AddServiceMethod({.path = std::string(kRaw), .handler = raw});
    AddServiceMethod({.path = "7", .handler = raw});
    AddServiceMethod(Method::OfRawStream(std::string(kStream), CallShape::kBidiStream,
                                         [path](ServerContext& context, ServerStream<Buffer, Buffer>& stream) {
                                           stream.Write(path(context));
                                           for (Buffer message; stream.Read(message);) continue;
                                           return Status(StatusCode::kAborted, "over");
                                         }));
  }
};

Status ReplyWithPath(ServerContext& context, const HelloRequest& /*request*/, HelloReply& reply) {
  reply.set_msg(std::string(context.metadata().Find("path").value_or("")));
  return {};
}

class FilterTest : public RpcTest {
 protected:
  // The client has "a" and then "b", and the server "x" and then "y". The first of each never waits.
  std::unique_ptr<App> StartFiltered(std::shared_ptr<Service> service, std::string protocol = "trpc") {
    Config config = ConfigWith({.protocol = std::move(protocol), .filters = {"y", "x"}});
    config.log.min_level = LogLevel::kCritical;
    config.server.filters = {"x"};
    config.client_filters = {"a"};
    config.plugins.AddFilter("a", std::make_shared<Probe<OutgoingCall>>("a", journal_, false))
        .AddFilter("b", std::make_shared<Probe<OutgoingCall>>("b", journal_, true))
        .AddFilter("x", std::make_shared<Probe<IncomingCall>>("x", journal_, false))
        .AddFilter("y", std::make_shared<Probe<IncomingCall>>("y", journal_, true));
    return StartApp(std::move(config), std::move(service));
  }
  static Stub StubOf(App& app, std::vector<std::string> filters = {"b"}) {
    const std::string& protocol = app.config().server.services.front().protocol;
    return *app.OpenStub({.target = app.address()->ToString(),
                          .protocol = protocol == "auto" ? "trpc" : protocol,
                          .timeout = kPatience,
                          .filters = std::move(filters)});
  }
  void ExpectWholePass(const std::string& code) {
    EXPECT_THAT(journal_.Take(8), ElementsAre("a", "b", "x", "y", "y " + code, "x " + code, "b " + code, "a " + code));
  }

  Journal journal_;
};
TRPC_ON_EVERY_MODEL(FilterTest);

TEST_P(FilterTest, RunInOrderAndSeeTheOutcomeInReverse) {
  for (const char* protocol : {"trpc", "grpc", "http"}) {
    SCOPED_TRACE(protocol);
    const auto app = StartFiltered(Handle(ReplyWithPath), protocol);
    const Greeter::Client client(StubOf(*app));
    ReplyExtras extras;
    EXPECT_EQ(Text(client.SayHello({}, {.reply_extras = &extras})), "abxy");
    EXPECT_EQ(extras.metadata.Find("last"), "x");
    EXPECT_EQ(extras.metadata.Find("client"), "a");
    ExpectWholePass("OK");
    EXPECT_EQ(Text(client.async().SayHello({}).Get()), "abxy");
    ExpectWholePass("OK");
  }
}

TEST_P(FilterTest, SurroundAnAsyncHandler) {
  const auto app = StartFiltered(
      HandleAsync([](auto&, auto&, auto&) { return Spawn([] { return Status(StatusCode::kNotFound, "none"); }); }));
  EXPECT_TRUE(Is(Greeter::Client(StubOf(*app)).SayHello({}).status(), StatusCode::kNotFound));
  ExpectWholePass("NOT_FOUND");
}

TEST_P(FilterTest, SurroundRawAndOneWayCalls) {
  const auto app = StartFiltered(std::make_shared<Paths>());
  const Stub stub = StubOf(*app);
  EXPECT_EQ(stub.CallRaw(kRaw, {})->ToString(), "abxy");
  ExpectWholePass("OK");
  EXPECT_TRUE(IsOk(stub.SendRaw(kRaw, {})));
  EXPECT_THAT(journal_.Take(8), testing::UnorderedElementsAre("a", "b", "x", "y", "y OK", "x OK", "b OK", "a OK"));
}

TEST_P(FilterTest, SurroundTlvMessages) {
  const auto app = StartFiltered(std::make_shared<Paths>(), "tlv");
  RawPeer peer(*app->address(), TlvProtocol(TlvFraming::kIdLengthBigEndian));
  peer.Queue({.one_way = true, .method = "7"}, "text");
  ASSERT_TRUE(peer.Flush());
  EXPECT_THAT(journal_.Take(4), ElementsAre("x", "y", "y OK", "x OK"));
}

TEST_P(FilterTest, SurroundAndRejectStreams) {
  for (const char* protocol : {"trpc", "grpc"}) {
    SCOPED_TRACE(protocol);
    const auto app = StartFiltered(std::make_shared<Paths>(), protocol);
    const auto open = [stub = StubOf(*app)](const Metadata& metadata) {
      return stub.Open<Buffer, Buffer>(kStream, CallShape::kBidiStream, {.metadata = metadata});
    };
    const auto stream = open({});
    Buffer path;
    ASSERT_TRUE(stream.Read(path));
    EXPECT_EQ(path.ToString(), "abxy");
    EXPECT_TRUE(Is(stream.Finish(), StatusCode::kAborted));
    ExpectWholePass("ABORTED");

    for (const auto& [name, lines] : {std::pair("b", 3U), {"x", 5U}, {"y", 7U}}) {
      EXPECT_TRUE(Is(open({{name, "reject"}}).Finish(), StatusCode::kPermissionDenied)) << name;
      EXPECT_EQ(journal_.Take(lines).back(), "a PERMISSION_DENIED");
    }
  }
}

TEST_P(FilterTest, RejectionReachesOnlyTheFiltersBeforeIt) {
  const auto app = StartFiltered(Echo());
  const Greeter::Client client(StubOf(*app));
  const Status rejected = client.SayHello({}, {.metadata = {{"y", "reject"}}}).status();
  EXPECT_TRUE(Is(rejected, StatusCode::kPermissionDenied, "rejected"));
  EXPECT_THAT(rejected.ToString(), Not(HasSubstr("10.0.0.1")));
  EXPECT_THAT(journal_.Take(),
              ElementsAre("a", "b", "x", "y", "x PERMISSION_DENIED", "b PERMISSION_DENIED", "a PERMISSION_DENIED"));
  EXPECT_TRUE(client.async().SayHello({}, {.metadata = {{"b", "reject"}}}).Get().status().not_run());
  EXPECT_THAT(journal_.Take(), ElementsAre("a", "b", "a PERMISSION_DENIED"));
}

TEST_P(FilterTest, OneThatThrowsFailsOnlyItsCall) {
  const auto app = StartFiltered(Handle(ReplyWithPath));
  const Greeter::Client client(StubOf(*app));
  for (const char* name : {"a", "b", "x", "y"}) {
    for (const char* order : {"throw", "throw later"}) {
      const CallOptions options{.metadata = {{name, order}}};
      EXPECT_TRUE(Is(client.SayHello({}, options).status(), StatusCode::kInternal, "a filter threw")) << name;
      EXPECT_TRUE(Is(client.async().SayHello({}, options).Get().status(), StatusCode::kInternal)) << name;
    }
  }
  journal_.Take();
  EXPECT_EQ(Text(client.SayHello({})), "abxy");
  ExpectWholePass("OK");
}

TEST_P(FilterTest, KeyedCallPassesThemOnce) {
  Config config = MakeConfig(GetParam(), {.filters = {"y"}});
  config.plugins.AddFilter("y", std::make_shared<Probe<IncomingCall>>("y", journal_, true));
  const Pair pair = PairWith(StartApp(config, Handle(ReplyWithPath), {.key = [](auto&) { return 1; }}));
  EXPECT_EQ(Text(pair.client.SayHello({})), "y");
  EXPECT_THAT(journal_.Take(), ElementsAre("y", "y OK"));
}

TEST_P(FilterTest, WaitingHoldsUpNoAsyncCallerAndUsesTheCallsTime) {
  Event release;
  Config config = ConfigWith();
  config.plugins.AddFilter("gate", std::make_shared<ScriptedFilter<OutgoingCall>>([&](OutgoingCall& call) {
                             release.Wait();
                             if (call.metadata.Find("dawdle")) SleepUntil(call.deadline);
                             return Status();
                           }));
  const auto app = StartApp(config, Echo());
  const Greeter::Client client(StubOf(*app, {"gate"}));
  auto patient = client.async().SayHello(Hello("kept"), {.routing_key = std::string(100, 'k')});
  auto hasty = client.async().SayHello({}, {.timeout = 10ms, .metadata = {{"dawdle", "1"}}});
  EXPECT_FALSE(patient.ready());
  release.Set();
  EXPECT_EQ(Text(std::move(patient).Get()), "kept");
  const Status late = std::move(hasty).Get().status();
  EXPECT_TRUE(Is(late, StatusCode::kDeadlineExceeded));
  EXPECT_TRUE(late.not_run());
}

TEST_P(FilterTest, FilteredClientOutlivesItsApp) {
  auto app = StartFiltered(Echo());
  const Greeter::Client client(StubOf(*app));
  app.reset();
  EXPECT_TRUE(client.async().SayHello({}).Get().status().not_run());
  EXPECT_TRUE(client.SayHello({}).status().not_run());
}

TEST_P(FilterTest, EntriesThatShareAnAddressKeepTheirOwn) {
  const TemporaryFolder folder;
  Config config = MakeConfig(GetParam(), {.name = "Greeter", .unix_path = folder / "socket", .filters = {"x"}});
  config.server.services.push_back({.name = "Paths", .unix_path = folder / "socket", .filters = {"y"}});
  config.plugins.AddFilter("x", std::make_shared<Probe<IncomingCall>>("x", journal_, false))
      .AddFilter("y", std::make_shared<Probe<IncomingCall>>("y", journal_, true));
  const auto app = *App::Create(config);
  ASSERT_TRUE(IsOk(app->Serve(Handle(ReplyWithPath))));
  ASSERT_TRUE(IsOk(app->Serve(std::make_shared<Paths>())));
  ASSERT_TRUE(IsOk(app->Start()));
  const Stub stub = StubOf(*app, {});
  EXPECT_EQ(Text(Greeter::Client(stub).SayHello({})), "x");
  EXPECT_EQ(stub.CallRaw(kRaw, {})->ToString(), "y");
}

TEST_P(FilterTest, BearerTokenLetsInOnlyThoseWhoHaveOne) {
  const TemporaryFolder folder;
  std::ofstream(folder / "tokens") << "\xEF\xBB\xBF# Rotated monthly.\r\nfirst\r\n\r\n  second \r\n";
  for (const char* protocol : {"trpc", "grpc", "http"}) {
    SCOPED_TRACE(protocol);
    Config config = ConfigWith({.protocol = protocol, .filters = {"bearer_token"}});
    config.plugins.AddFilter<BearerTokenFactory>("bearer_token", BearerTokenOptions{.token_file = folder / "tokens"});
    const auto app = StartApp(config, Echo());
    EXPECT_EQ(Text(Greeter::Client(StubOf(*app, {"bearer_token"})).async().SayHello(Hello("in")).Get()), "in");

    const Stub stranger = StubOf(*app, {});
    const auto call = [&](std::string_view value) {
      return stranger.CallRaw(kSayHello, Buffer("\xff"), {.metadata = {{"Authorization", value}}}).status();
    };
    EXPECT_TRUE(Is(call("bearer second"), StatusCode::kInvalidArgument)) << "only now is the body parsed";
    for (const char* wrong :
         {"", "Bearer ", "Bearer secon", "Bearer second2", "Bearer First", "Basic first", "first"}) {
      EXPECT_TRUE(Is(call(wrong), StatusCode::kUnauthenticated)) << wrong;
    }
  }
}

TEST_P(FilterTest, ChildForwardsNoCredentialOrTransportHeader) {
  const Pair pair = StartPair(Handle([](ServerContext& context, auto&, HelloReply& reply) {
    const CallOptions child = context.Child();
    for (const auto [key, value] : child.metadata) reply.mutable_msg()->append(key).append(" ");
    return Status();
  }));
  Metadata metadata{{"traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}};
  for (const char* key : {"Host", ":path", "Content-Length", "grpc-timeout", "Set-Cookie", "COOKIE", "Sec-Fetch-Mode",
                          "X-Forwarded-For", "trpc-timeout", "grpc-trace-bin", "tenant"}) {
    metadata.Add(key, "1");
  }
  EXPECT_EQ(Text(pair.client.SayHello({}, {.metadata = metadata})), "grpc-trace-bin tenant traceparent ");
}

TEST_P(FilterTest, ConcurrencyLimitsCountQueuedCallsAndRefuseAsNotRun) {
  using Kind = LimiterConfig::Kind;
  for (const char* filter : {"concurrency_limiter", "flow_control"}) {
    Event release;
    Config config = MakeConfig(GetParam(), {.filters = {filter}});
    config.overload = {.max_concurrency = 3,
                       .flow_control = {{.service_name = std::string(Greeter::kName),
                                         .func_limiter = {{"SayHello", {Kind::kConcurrency, 3}}}}}};
    const auto server = StartApp(config, EchoOrHold([&](auto&) { release.Wait(); }));
    RawPeer peer(*server->address());
    for (int i = 0; i < 5; ++i) ASSERT_TRUE(peer.Send(kSayHello, Body("hold")));
    for (int i = 0; i < 2; ++i) {
      const Status refusal = peer.Receive().value().status;
      EXPECT_EQ(refusal.wire_code(), wire_code::kServerOverload);
      EXPECT_TRUE(refusal.not_run());
    }
    release.Set();
    for (int i = 0; i < 3; ++i) EXPECT_TRUE(IsOk(peer.Receive().value().status));
    ASSERT_TRUE(peer.Send(kSayHello, Body("again")));
    EXPECT_TRUE(IsOk(peer.Receive().value().status));
  }
}

TEST_P(FilterTest, RateLimitIsReadFromTrpcCppsKeys) {
  Config config = *ParseConfig(R"(
server: {service: [{name: trpc.a.b.Greeter, filter: [flow_control]}]}
plugins:
  overload_control:
    flow_control:
      - service_name: trpc.a.b.Greeter
        is_report: true
        service_limiter: default(100000)
        func_limiter: [{name: SayHello, limiter: smooth(4)}]
)",
                               "a.yaml");
  config.thread_models = {{.model = MakeModel()}};
  config.log.min_level = LogLevel::kError;
  const auto server = StartApp(config, Echo());
  RawPeer peer(*server->address());
  for (uint32_t id = 1; id <= 10; ++id) peer.Queue({.id = id, .method = kSayHello}, Body("a"));
  ASSERT_TRUE(peer.Flush());
  std::map<int32_t, int> codes;
  for (int i = 0; i < 10; ++i) ++codes[peer.Receive().value().status.wire_code()];
  EXPECT_EQ(codes, (std::map<int32_t, int>{{0, 4}, {wire_code::kServerRateLimited, 6}}));
}

TEST(FilterConfigTest, LimitOnAMisspeltMethodFailsStart) {
  Config config = MakeConfig(ModelKind::kMerge, {.name = "Greeter", .filters = {"flow_control"}});
  config.overload.flow_control = {
      {.service_name = "Greeter", .func_limiter = {{"SayHallo", {LimiterConfig::Kind::kSmooth, 1}}}}};
  const auto app = *App::Create(config);
  ASSERT_TRUE(IsOk(app->Serve(Echo())));
  EXPECT_TRUE(Is(app->Start(), StatusCode::kNotFound, "Greeter/SayHallo"));
}

// What `trpcctl check` prints, or its error.
std::string Check(const std::string& yaml) {
  const Result<Config> config = ParseConfig(yaml, "a.yaml");
  const Result<std::string> text = config.ok() ? DescribeConfig(*config) : config.status();
  return text.ok() ? *text : std::string(text.status().message());
}

TEST(FilterConfigTest, TokensAreNeverPrinted) {
  const std::string start = "server: {filter: [Bearer_Token]}\nplugins:\n  filter:\n    bearer_token:";
  const std::string printed = Check(start + " {token: s3cret}");
  EXPECT_THAT(printed, HasSubstr(R"(token: "<hidden>")"));
  EXPECT_THAT(Check(printed), HasSubstr("angle brackets")) << "the mask must not become a token";
  for (const char* rest : {" {token: s3cret}", " s3cret", " {token: a s3cret}", " {token: [s3cret]}", " {tokn: s3cret}",
                           "\n      token: @s3cret"}) {
    EXPECT_THAT(Check(start + rest), Not(HasSubstr("s3cret")));
  }
}

TEST(FilterConfigTest, MistakesAreNamed) {
  EXPECT_THAT(Check("server: {filter: [bearer_tokn]}"), HasSubstr(R"(did you mean "bearer_token"?)"));
  EXPECT_THAT(Check("server:\n  filter: [bearer_token]"),
              HasSubstr(R"(a.yaml:2: the filter "bearer_token": it has no token)"));
  EXPECT_THAT(Check("client: {service: [{target: 'a:1', filter: [flow_control]}]}"),
              HasSubstr(R"(a.yaml:1: the filter "flow_control": it is not a filter for clients)"));
  EXPECT_THAT(Check("server: {service: [{filter_config: {bearer_token: {token: a}}}]}"),
              HasSubstr("also name the filter"));
  EXPECT_THAT(Check("plugins: {filter: {bearer_token: {token: a}}}"),
              HasSubstr("no effect:\n#   plugins.filter.bearer_token"));
}

class Stamp final : public FilterFactory {
  void Declare(Keys& keys) override { keys.Add("text", text_, "What it stamps."); }
  Result<std::shared_ptr<ClientFilter>> MakeClientFilter(const Config& /*config*/) const override {
    return std::make_shared<ScriptedFilter<OutgoingCall>>([text = text_](OutgoingCall& call) {
      call.metadata.Set("path", std::string(call.entry) + text);
      return Status();
    });
  }
  std::string text_;
};

TEST(FilterConfigTest, AnEntrysKeysReplaceThePlugins) {
  const auto server = StartApp(MakeConfig(ModelKind::kMerge), Handle(ReplyWithPath));
  const std::string yaml = fmt::format(R"(
client:
  filter: [stamp]
  service:
    - {{name: a, target: "{0}"}}
    - {{name: b, target: "{0}", filter_config: {{stamp: {{text: -own}}}}}}
plugins: {{filter: {{stamp: {{text: -shared}}}}}}
)",
                                       server->address()->ToString());
  const auto app = *App::Create(*ParseConfig(yaml, "a.yaml", Plugins().AddFilter<Stamp>("stamp")));
  EXPECT_EQ(Text(app->Connect<Greeter>("a")->SayHello({})), "a-shared");
  EXPECT_EQ(Text(app->Connect<Greeter>("b")->SayHello({})), "b-own");
}

}  // namespace
}  // namespace trpc::test
