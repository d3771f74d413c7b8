#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "benchmarks/forward_service.h"
#include "examples/proxy/proxy.h"
#include "test/trpc/config/folder.h"
#include "test/trpc/rpc/fixture.h"
#include "trpc/http_service.h"
#include "trpc/internal/observe/trace_headers.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"

namespace trpc::test {
namespace {

using std::chrono::milliseconds;
using testing::HasSubstr;

constexpr std::string_view kTrace = "4bf92f3577b34da6a3ce929d0e0e4736";
constexpr std::string_view kCaller = "00f067aa0ba902b7";

std::string Parent(std::string_view flags = "01") { return fmt::format("00-{}-{}-{}", kTrace, kCaller, flags); }

// The values of one field of a message, numbers as text. test/interop/observing.py reads with the real definitions.
std::vector<std::string> Fields(const std::string& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  EXPECT_TRUE(fields.ParseFromString(message));
  std::vector<std::string> values;
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() != number) continue;
    const bool varint = field.type() == google::protobuf::UnknownField::TYPE_VARINT;
    values.emplace_back(varint ? std::to_string(field.varint()) : std::string(field.length_delimited()));
  }
  return values;
}
std::string Field(const std::string& message, int number) {
  const std::vector<std::string> values = Fields(message, number);
  return values.empty() ? "" : values.back();
}

struct Exported {
  explicit Exported(const std::string& span)
      : trace(absl::BytesToHexString(Field(span, 1))),
        id(absl::BytesToHexString(Field(span, 2))),
        parent(absl::BytesToHexString(Field(span, 4))),
        state(Field(span, 3)),
        name(Field(span, 5)),
        kind(std::stoi(Field(span, 6))),
        failure(Field(Field(span, 15), 2)) {
    for (const std::string& pair : Fields(span, 9)) {
      attributes[Field(pair, 1)] += Field(Field(pair, 2), 1) + Field(Field(pair, 2), 3);
    }
  }

  std::string trace, id, parent, state, name;
  int kind;
  std::string failure;
  std::map<std::string, std::string> attributes;
};
constexpr int kInternalSpan = 1;
constexpr int kServerSpan = 2;
constexpr int kClientSpan = 3;

// Takes OTLP in both forms. `answer` may refuse a request, or set the response.
class FakeCollector {
 public:
  using Answer = std::function<Status(ServerContext&, Buffer& response)>;
  explicit FakeCollector(Answer answer = {}) : answer_(std::move(answer)) {
    auto grpc = std::make_shared<RawService>("grpc");
    grpc->On("/opentelemetry.proto.collector.trace.v1.TraceService/Export",
             std::bind_front(&FakeCollector::Take, this));
    auto http = std::make_shared<HttpService>("http");
    http->On("POST /v1/traces", [this](ServerContext& context, const HttpRequest& request, HttpResponse& response) {
      EXPECT_EQ(request.headers.Find("content-type"), "application/x-protobuf");
      return Take(context, request.body, response.body);
    });
    EXPECT_TRUE(app_->Serve(grpc).ok() && app_->Serve(http).ok() && app_->Start().ok());
  }

  TracingConfig Tracing(double fraction, std::string protocol = "http") const {
    return {.addr = app_->address()->ToString(),
            .protocol = std::move(protocol),
            .fraction = fraction,
            .export_interval = milliseconds(5)};
  }
  std::vector<Exported> spans() {
    const std::lock_guard lock(mutex_);
    return spans_;
  }
  // The spans below `parent`, as long as each has one child.
  std::vector<Exported> Chain(std::string_view parent) {
    const std::vector<Exported> all = spans();
    std::vector<Exported> chain;
    for (; std::ranges::count(all, parent, &Exported::parent) == 1; parent = chain.back().id) {
      chain.push_back(*std::ranges::find(all, parent, &Exported::parent));
    }
    return chain;
  }

 private:
  Status Take(ServerContext& context, const Buffer& request, Buffer& response) {
    if (Status status = answer_ ? answer_(context, response) : Status(); !status.ok()) return status;
    const std::lock_guard lock(mutex_);
    for (const std::string& span : Fields(Field(Field(request.ToString(), 1), 2), 2)) spans_.emplace_back(span);
    return {};
  }

  const Answer answer_;
  std::mutex mutex_;
  std::vector<Exported> spans_;
  const std::unique_ptr<App> app_ = *App::Create(MakeConfig(ModelKind::kMerge, {.protocol = "auto"}, 1));
};

std::unique_ptr<App> Traced(
    Config config, TracingConfig tracing,
    const std::function<std::shared_ptr<Service>(App&)>& make = [](App&) { return Echo(); }) {
  config.tracing = std::move(tracing);
  std::unique_ptr<App> app = *App::Create(std::move(config));
  EXPECT_TRUE(app->Serve(make(*app)).ok() && app->Start().ok());
  return app;
}

class TracingTest : public RpcTest {};
TRPC_ON_EVERY_MODEL(TracingTest);

TEST_P(TracingTest, OneTraceCrossesEveryProtocol) {
  FakeCollector collector;
  const auto last = Traced(ConfigWith({.protocol = "auto"}), collector.Tracing(0, "grpc"));
  const auto middle = Traced(ConfigWith({.protocol = "auto"}), collector.Tracing(0), [&](App& app) {
    return proxy::NewProxy(*app.OpenStub({.target = last->address()->ToString(), .timeout = kPatience}));
  });
  const auto first = Traced(ConfigWith({.protocol = "auto"}), collector.Tracing(0), [&](App& app) {
    return std::make_shared<helloworld::ForwardService>(
        ConnectTo<Greeter>(app, *middle->address(), {.protocol = "grpc", .timeout = kPatience}));
  });
  const auto caller = NewApp();
  const auto client = ConnectTo<Greeter>(*caller, *first->address(), {.protocol = "http", .timeout = kPatience});
  EXPECT_EQ(client.SayHello(Hello("fail:7"), {.metadata = {{"traceparent", Parent()}, {"tracestate", "a=1"}}})
                .status()
                .app_code(),
            7);
  // Stopping exports the rest.
  for (App* app : {first.get(), middle.get(), last.get()}) EXPECT_TRUE(IsOk(app->Stop()));

  std::vector<std::string> steps;
  for (Exported& span : collector.Chain(kCaller)) {
    steps.push_back(span.attributes["rpc.system.name"] + (span.kind == kClientSpan ? " client" : " server"));
    EXPECT_EQ(span.trace, kTrace);
    EXPECT_EQ(span.state, "a=1");
    EXPECT_EQ(span.name, kSayHello.substr(1));
    EXPECT_EQ(span.attributes["trpc.app_code"], "7");
    EXPECT_EQ(span.failure, "requested failure");
  }
  EXPECT_THAT(steps, testing::ElementsAre("http server", "grpc client", "grpc server", "trpc client", "trpc server"));
  EXPECT_EQ(collector.spans().size(), 5U);
}

TEST_P(TracingTest, AStreamHasASpanOnEachSideAndAHandlerAddsItsOwn) {
  FakeCollector collector;
  auto service = std::make_shared<RawService>("streams");
  service->OnStream("/a.B/C", CallShape::kBidiStream, [](ServerContext& context, ServerStream<Buffer, Buffer>&) {
    context.span().SetAttribute("try", 1);
    context.span().SetAttribute("try", 2);
    context.span().SetAttribute("rpc.method", "mine");
    const ScopedSpan step = context.span().StartChild("step \xff");
    for (int i = 0; i < 100; ++i) step.SetAttribute(std::to_string(i), std::string(2000, 'x'));
    step.SetStatus({StatusCode::kAborted, "gave up"});
    return Status();
  });
  const auto app = Traced(ConfigWith(), collector.Tracing(1), [&](App&) { return service; });
  const Stub stub = *app->OpenStub({.target = app->address()->ToString(), .timeout = kPatience});
  EXPECT_TRUE(IsOk(stub.Open("/a.B/C", CallShape::kBidiStream).Finish()));
  EXPECT_TRUE(IsOk(app->Stop()));
  std::vector<Exported> chain = collector.Chain("");
  ASSERT_EQ(chain.size(), 3U);
  EXPECT_EQ(chain[0].kind, kClientSpan);
  EXPECT_EQ(chain[0].attributes["server.port"], std::to_string(app->address()->port()));
  EXPECT_EQ(chain[1].kind, kServerSpan);
  EXPECT_EQ(chain[1].attributes["try"], "2");
  EXPECT_EQ(chain[1].attributes["rpc.method"], "a.B/C");
  EXPECT_EQ(chain[2].kind, kInternalSpan);
  EXPECT_EQ(chain[2].name, "step \uFFFD");
  EXPECT_EQ(chain[2].failure, "gave up");
  EXPECT_EQ(chain[2].attributes.size(), 64U);
  EXPECT_EQ(chain[2].attributes["0"].size(), 1024U);
}

TEST_P(TracingTest, EachLogLineNamesItsOwnTraceAcrossWaits) {
  const Folder folder;
  Config config = ConfigWith();
  config.metrics.enable = true;
  config.log = {.format = "%v", .file = FileSinkConfig{.filename = folder.path() + "/log"}};
  const auto app = Traced(config, {}, [](App& own) {
    return Handle([&own](ServerContext&, const HelloRequest& request, HelloReply&) {
      SleepFor(milliseconds(1));
      Spawn(*own.runtime(), [&own, msg = request.msg()] { own.logger().Info("for {}", msg); });
      return Status();
    });
  });
  const auto client = ConnectTo<Greeter>(*app, *app->address());
  const auto trace = [](size_t i) { return fmt::format("{:032x}", i + 1); };
  std::vector<Future<Result<HelloReply>>> replies(20);
  for (size_t i = 0; i < replies.size(); ++i) {
    replies[i] = client.async().SayHello(
        Hello(trace(i)), {.metadata = {{"traceparent", fmt::format("00-{}-{}-00", trace(i), kCaller)}}});
  }
  for (auto& reply : replies) EXPECT_TRUE(std::move(reply).Get().ok());
  EXPECT_TRUE(client.SayHello(Hello("nobody")).ok());
  EXPECT_TRUE(IsOk(app->Stop()));
  const std::string log = ReadFile(folder.path() + "/log");
  for (size_t i = 0; i < replies.size(); ++i)
    EXPECT_THAT(log, HasSubstr(fmt::format("trace_id={0} for {0}\n", trace(i))));
  EXPECT_THAT(log, HasSubstr("\nfor nobody\n"));
}

TEST_P(TracingTest, AnUnsampledOrUntracedHopPassesTheTraceOnAndExportsNothing) {
  FakeCollector collector;
  const auto backend = StartServer(Handle([](ServerContext& context, const HelloRequest&, HelloReply& reply) {
    for (const auto [key, value] : context.metadata()) reply.mutable_msg()->append(fmt::format("{}={};", key, value));
    return Status();
  }));
  for (const bool tracing : {false, true}) {
    const Pair pair = PairWith(Traced(ConfigWith(), tracing ? collector.Tracing(1) : TracingConfig(), [&](App& app) {
      return std::make_shared<helloworld::ForwardService>(ConnectTo<Greeter>(app, *backend->address()));
    }));
    EXPECT_THAT(Text(pair.client.SayHello({}, {.metadata = {{"TraceParent", Parent("00")}, {"tracestate", "a=1"}}})),
                testing::MatchesRegex(fmt::format("traceparent=00-{}-{}-00;tracestate=a=1;", kTrace,
                                                  tracing ? "[0-9a-f]{16}" : kCaller)));
  }
  EXPECT_TRUE(collector.spans().empty());
}

Config OneThread() { return MakeConfig(ModelKind::kMerge, ServiceConfig(), 1); }

void CallMany(const App& app, int count, const Metadata& metadata = {}) {
  RawPeer peer(*app.address());
  for (int i = 0; i < count; ++i) {
    Frame request;
    request.method = kSayHello;
    request.metadata = metadata;
    peer.Queue(request);
  }
  ASSERT_TRUE(peer.Flush());
  for (int i = 0; i < count; ++i) ASSERT_TRUE(peer.Receive());
}

SpanCounts StopAndCount(App& app) {
  EXPECT_TRUE(IsOk(app.Stop()));
  return app.metrics().Snapshot().spans;
}

TEST(Sampling, RecordsTheConfiguredShare) {
  FakeCollector collector;
  const auto app = Traced(OneThread(), collector.Tracing(0.25));
  CallMany(*app, 2000);
  // Ten standard deviations.
  EXPECT_NEAR(static_cast<double>(StopAndCount(*app).exported), 500, 200);
}

TEST(Sampling, CallersCannotHaveEverythingRecorded) {
  FakeCollector collector;
  TracingConfig tracing = collector.Tracing(0);
  tracing.max_requested_per_second = 5;
  const auto app = Traced(OneThread(), tracing);
  CallMany(*app, 500, {{"traceparent", Parent()}});
  EXPECT_THAT(StopAndCount(*app).exported, testing::AllOf(testing::Ge(5U), testing::Le(5U * (kPatience.count() + 1))));
}

TEST(Export, AStuckCollectorCostsSpansButNoCallAndNoStop) {
  Event release;
  FakeCollector collector([&](ServerContext&, Buffer&) {
    release.Wait();
    return Status();
  });
  Config config = OneThread();
  config.server.stop_max_wait_time = milliseconds(1000);
  TracingConfig tracing = collector.Tracing(1);
  tracing.timeout = {};
  tracing.max_queue_size = 4096;
  const auto app = Traced(config, tracing);
  CallMany(*app, 500);
  const SpanCounts counts = StopAndCount(*app);
  EXPECT_EQ(counts.dropped + counts.failed, 500U);
  EXPECT_GT(counts.dropped, 450U);
  release.Set();
}

TEST(Export, RetriesOnlyWhatOtlpAllowsAndCountsWhatIsRejected) {
  for (const std::string protocol : {"http", "grpc"}) {
    std::atomic<int> requests = 0;
    FakeCollector collector([&](ServerContext& context, Buffer& response) -> Status {
      EXPECT_EQ(context.metadata().Find("x-key"), "sesame");
      EXPECT_FALSE(context.metadata().Find("traceparent"));
      const int request = ++requests;
      if (request == 1) return {StatusCode::kUnavailable, "later"};
      if (request == 3) return {StatusCode::kInvalidArgument, "never"};
      // partial_success { rejected_spans: 1 }
      if (request == 4) response.Append("\x0a\x02\x08\x01");
      return {};
    });
    TracingConfig tracing = collector.Tracing(1, protocol);
    tracing.headers = {{"X-Key", "sesame"}};
    const auto app = Traced(OneThread(), tracing);
    for (const uint64_t failed : {0, 1, 2}) {
      CallMany(*app, 1);
      EXPECT_TRUE(Eventually([&] {
        const SpanCounts counts = app->metrics().Snapshot().spans;
        return counts.exported == 1 && counts.failed == failed;
      })) << protocol;
    }
    EXPECT_EQ(requests, 4);
  }
}

TEST(Export, ADownCollectorIsLoggedOnceAndStopsNothing) {
  const Folder folder;
  const RawServer closed;
  Config config = OneThread();
  config.log = {.min_level = LogLevel::kWarning, .file = FileSinkConfig{.filename = folder.path() + "/log"}};
  const auto app = Traced(config, {.addr = closed.address().ToString(), .fraction = 1});
  CallMany(*app, 3);
  EXPECT_EQ(StopAndCount(*app).failed, 3U);
  const std::string log = ReadFile(folder.path() + "/log");
  EXPECT_THAT(log, HasSubstr("cannot export spans to " + closed.address().ToString()));
  EXPECT_EQ(std::ranges::count(log, '\n'), 1);
}

TEST(TraceHeaders, OnlyAWellFormedParentIsFollowed) {
  const auto read = [](const std::string& text) {
    return internal::ReadTraceParent({{"traceparent", text}}).trace_id.ToString();
  };
  const std::string later = "cc" + Parent().substr(2);
  for (const std::string& good : {Parent(), " " + Parent("ff") + "\t", later, later + "-more"})
    EXPECT_EQ(read(good), kTrace);
  for (const std::string& bad : {std::string(), Parent("1"), Parent("0G"), Parent("0A"), Parent() + "-more",
                                 later + "x", "ff" + Parent().substr(2), fmt::format("00-{:032}-{}-01", 0, kCaller),
                                 fmt::format("00-{}-{:016}-01", kTrace, 0)}) {
    EXPECT_EQ(read(bad), "") << bad;
  }
  EXPECT_FALSE(internal::ReadTraceParent({{"traceparent", Parent()}, {"traceparent", Parent()}}).trace_id);
}

TEST(TraceHeaders, AStateIsJoinedCheckedAndShortened) {
  using internal::ReadTraceState;
  EXPECT_EQ(ReadTraceState({{"tracestate", "a=1 ,, b@c=2"}, {"TraceState", "a=3,d=4"}}), "a=1,b@c=2,d=4");
  for (const char* bad : {"a", "a=1,B=2", "a=1\r\nb: 2"}) EXPECT_EQ(ReadTraceState({{"tracestate", bad}}), "");
  const std::string text(250, 'x');
  EXPECT_EQ(ReadTraceState({{"tracestate", fmt::format("a={0},b={0},c={0},d=1", text)}}),
            fmt::format("a={0},b={0},d=1", text));
}

}  // namespace
}  // namespace trpc::test
