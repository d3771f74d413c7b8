#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <set>
#include <thread>
#include <vector>

#include "test/support/tlv_peer.h"
#include "test/trpc/rpc/fixture.h"
#include "trpc/config/describe.h"
#include "trpc/http_client.h"
#include "trpc/http_service.h"
#include "trpc/internal/observe/latency_buckets.h"
#include "trpc/internal/observe/observer.h"
#include "trpc/raw_service.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/tlv_service.h"

namespace trpc::test {
namespace {

using std::chrono::milliseconds;
using testing::HasSubstr;
using testing::Not;
using enum StatusCode;

ServiceSnapshot ServiceOf(const App& app, CallSide side = CallSide::kServer) {
  const MetricsSnapshot snapshot = app.metrics().Snapshot();
  const auto found = std::ranges::find(snapshot.services, side, &ServiceSnapshot::side);
  return found != snapshot.services.end() ? *found : ServiceSnapshot();
}

MethodSnapshot MethodOf(const App& app, CallSide side, std::string_view method = kSayHello) {
  const ServiceSnapshot service = ServiceOf(app, side);
  const auto found = std::ranges::find(service.methods, method, &MethodSnapshot::method);
  return found != service.methods.end() ? *found : MethodSnapshot();
}

uint64_t Count(const MethodSnapshot& method, StatusCode code) { return method.by_code.at(static_cast<size_t>(code)); }
uint64_t Count(const App& app, Refusal cause) { return ServiceOf(app).refusals.at(static_cast<size_t>(cause)); }

class MetricsTest : public RpcTest {
 protected:
  static constexpr std::array kSides = {CallSide::kServer, CallSide::kClient};

  static std::unique_ptr<App> Measured(std::shared_ptr<Service> service, ServiceConfig entry = {},
                                       MetricsConfig metrics = {.enable = true}) {
    Config config = ConfigWith(std::move(entry));
    config.metrics = std::move(metrics);
    return StartApp(std::move(config), std::move(service));
  }
  static Stub StubOf(App& app, const Address& address, const std::string& protocol = "trpc") {
    return *app.OpenStub({.target = address.ToString(), .protocol = protocol, .timeout = kPatience});
  }
};
TRPC_ON_EVERY_MODEL(MetricsTest);

TEST_P(MetricsTest, CountsEachCallOnceOnBothSidesOverEveryProtocol) {
  for (const std::string protocol : {"trpc", "grpc", "http"}) {
    SCOPED_TRACE(protocol);
    const auto app = Measured(Echo(), {.name = "hello", .protocol = protocol});
    const auto client = ConnectTo<Greeter>(*app, *app->address(), {.protocol = protocol, .timeout = kPatience});
    std::vector<Future<Result<HelloReply>>> replies(20);
    for (auto& reply : replies) reply = client.async().SayHello(Hello("hi"));
    for (auto& reply : replies) EXPECT_EQ(Text(std::move(reply).Get()), "hi");
    EXPECT_EQ(Text(client.SayHello(Hello("sleep:5000"))), "sleep:5000");
    const StatusCode failure = client.SayHello(Hello("fail:7")).status().code();
    for (const CallSide side : kSides) {
      const MethodSnapshot method = MethodOf(*app, side);
      EXPECT_EQ(Count(method, kOk), 21U);
      EXPECT_EQ(Count(method, failure), 1U);
      EXPECT_EQ(method.errors(), 1U);
      EXPECT_EQ(method.in_flight, 0U);
      EXPECT_GE(method.total_seconds, 0.005);
      EXPECT_GE(method.latency.Percentile(1), milliseconds(5));
    }
    EXPECT_GT(ServiceOf(*app).received_bytes, 22U);
    EXPECT_GT(ServiceOf(*app).sent_bytes, 22U);
    EXPECT_THAT(ServiceOf(*app).refusals, testing::Each(0));
    EXPECT_THAT(
        app->metrics().PrometheusText(),
        HasSubstr(fmt::format(R"(trpc_server_calls_total{{service="hello",protocol="{}",method="{}",code="OK"}} 21)",
                              protocol, kSayHello)));
  }
}

TEST_P(MetricsTest, MadeUpMethodsShareOneSeriesEvenThroughAProxy) {
  const auto backend = Measured(Echo());
  const auto proxy = *App::Create([] {
    Config config = ConfigWith();
    config.metrics = {.enable = true, .methods = {"/listed"}};
    return config;
  }());
  auto service = std::make_shared<RawService>("proxy");
  service->OnAny([next = StubOf(*proxy, *backend->address())](ServerContext& context, const Buffer& body, Buffer&) {
    return next.CallRaw(context.method(), body).status();
  });
  ASSERT_TRUE(IsOk(proxy->Serve(service)));
  ASSERT_TRUE(IsOk(proxy->Start()));
  RawPeer peer(*proxy->address());
  std::vector<std::string> methods = {std::string(kSayHello), "/listed", "/invented\"\n\xff", "/"};
  for (int i = 0; i < 300; ++i) methods.push_back(fmt::format("/trpc.test.helloworld.Greeter/invented{}", i));
  for (const std::string& method : methods) ASSERT_TRUE(peer.Send(method, ""));
  for (size_t i = 0; i < methods.size(); ++i) ASSERT_TRUE(peer.Receive());

  for (const CallSide side : kSides) {
    EXPECT_EQ(MethodOf(*proxy, side).calls(), 1U);
    EXPECT_EQ(MethodOf(*proxy, side, "/listed").calls(), 1U);
    EXPECT_EQ(Count(MethodOf(*proxy, side, kOtherLabel), kUnimplemented), 302U);
  }
  EXPECT_EQ(Count(*backend, Refusal::kUnknownMethod), 303U);
  EXPECT_EQ(Count(*proxy, Refusal::kUnknownMethod), 0U);
  EXPECT_THAT(proxy->metrics().PrometheusText() + backend->metrics().PrometheusText(), Not(HasSubstr("invented")));
}

TEST_P(MetricsTest, AStreamIsInFlightUntilItEndsAndIsNeverSlow) {
  auto service = std::make_shared<RawService>("streams");
  service->OnStream("/a.B/Echo", CallShape::kBidiStream, [](ServerContext&, ServerStream<Buffer, Buffer>& stream) {
    for (Buffer message; stream.Read(message);) stream.Write(message);
    SleepFor(milliseconds(2));
    return stream.status();
  });
  for (const std::string protocol : {"trpc", "grpc"}) {
    const auto app = Measured(service, {.protocol = protocol},
                              {.enable = true, .methods = {"/a.B/Echo"}, .slow_call_time = milliseconds(1)});
    const Stub stub = StubOf(*app, *app->address(), protocol);
    for (const StatusCode end : {kOk, kCancelled}) {
      const auto stream = stub.Open("/a.B/Echo", CallShape::kBidiStream);
      Buffer echo;
      ASSERT_TRUE(stream.Write(Buffer("hi")) && stream.Read(echo));
      for (const CallSide side : kSides) EXPECT_EQ(MethodOf(*app, side, "/a.B/Echo").in_flight, 1U);
      if (end == kCancelled) stream.Cancel();
      EXPECT_EQ(stream.Finish().code(), end);
      for (const CallSide side : kSides) {
        EXPECT_TRUE(Eventually([&] { return Count(MethodOf(*app, side, "/a.B/Echo"), end) == 1; }));
        EXPECT_EQ(MethodOf(*app, side, "/a.B/Echo").in_flight, 0U);
      }
    }
    EXPECT_THAT(app->metrics().RecentCalls(), testing::Each(testing::Field(&RecentCall::slow, false)));
  }
}

TEST_P(MetricsTest, ACallerCountsFailuresThatNoServerSees) {
  Event release;
  const auto server = StartServer(EchoOrHold([&](ServerContext&) { release.Wait(); }));
  auto garbler = std::make_shared<RawService>("garbler");
  garbler->OnAny([](ServerContext&, const Buffer&, Buffer& reply) {
    reply.Append("\xff");
    return Status();
  });
  const auto app = Measured(garbler);
  const RawServer closed;
  const auto client = ConnectTo<Greeter>(*app, *server->address());
  EXPECT_TRUE(Is(client.SayHello(Hello("hold"), {.timeout = milliseconds(10)}).status(), kDeadlineExceeded));
  EXPECT_TRUE(IsOk(client.one_way().SayHello(Hello("hi"))));
  EXPECT_TRUE(Is(ConnectTo<Greeter>(*app, closed.address()).SayHello({}).status(), kUnavailable));
  EXPECT_TRUE(Is(ConnectTo<Greeter>(*app, *app->address()).async().SayHello({}).Get().status(), kInternal));
  EXPECT_TRUE(Eventually([&] { return MethodOf(*app, CallSide::kClient).in_flight == 0; }));
  for (const StatusCode code : {kOk, kDeadlineExceeded, kUnavailable, kInternal}) {
    EXPECT_EQ(Count(MethodOf(*app, CallSide::kClient), code), 1U) << StatusCodeName(code);
  }
  release.Set();
}

TEST_P(MetricsTest, AClientOutlivesItsApp) {
  auto app = Measured(Echo());
  const auto client = ConnectTo<Greeter>(*app, *app->address());
  app.reset();
  EXPECT_TRUE(Is(client.SayHello({}).status(), kUnavailable));
  EXPECT_TRUE(Is(client.async().SayHello({}).Get().status(), kUnavailable));
}

TEST_P(MetricsTest, CountsConnectionsAndWhyPeersWereRefused) {
  const auto app = Measured(Echo(), {.protocol = "trpc", .max_conn_num = 1});
  RawPeer first(*app->address());
  ASSERT_TRUE(first.Send(kSayHello, "\xff") && first.Receive());
  EXPECT_EQ(Count(*app, Refusal::kBadInput), 1U);
  EXPECT_TRUE(RawPeer(*app->address()).WaitForClose());
  EXPECT_TRUE(Eventually([&] { return Count(*app, Refusal::kMaxConnections) == 1; }));
  EXPECT_EQ(ServiceOf(*app).open_connections, 1U);
  first.QueueBytes("this is no frame at all");
  ASSERT_TRUE(first.Flush() && first.WaitForClose());
  first.Close();
  EXPECT_TRUE(Eventually([&] { return ServiceOf(*app).open_connections == 0; }));
  EXPECT_EQ(ServiceOf(*app).total_connections, 1U);
  EXPECT_EQ(Count(*app, Refusal::kBadInput), 2U);
}

TEST(MetricsGrowthTest, ManyMethodsEachGetOneSeries) {
  // A search through all the others for each would take minutes.
  constexpr size_t kMethods = 50'000;
  const auto observer = std::make_shared<internal::Observer>(Config{.metrics = {.enable = true}});
  internal::ServiceObserver& service = *observer->Service(CallSide::kServer, "many", "trpc");
  std::set<const internal::MethodObserver*> series;
  const TimePoint end = After(kPatience);
  for (size_t i = 0; i < 2 * kMethods && !HasPassed(end); ++i) {
    series.insert(&service.Declare("/a.B/" + std::to_string(i / 2)));
  }
  EXPECT_EQ(series.size(), kMethods);
}

TEST_P(MetricsTest, AFloodOfFailuresPushesOutNoSlowCall) {
  const auto app = Measured(Echo(), {}, {.enable = true, .slow_call_time = milliseconds(20)});
  RawPeer peer(*app->address());
  ASSERT_TRUE(peer.Send(kSayHello, Body("sleep:25000")) && peer.Receive());
  ASSERT_TRUE(peer.Send(kSayHello, Body("fail:7")) && peer.Receive());
  for (int i = 0; i < 250; ++i) ASSERT_TRUE(peer.Send("/no\xff", "") && peer.Receive());
  std::vector<RecentCall> calls = app->metrics().RecentCalls();
  EXPECT_EQ(calls.front().method, "/no\uFFFD");
  std::erase_if(calls, [](const RecentCall& call) { return call.method != kSayHello; });
  ASSERT_EQ(calls.size(), 2U);
  EXPECT_EQ(calls[0].app_code, 7);
  EXPECT_EQ(calls[0].message, "requested failure");
  EXPECT_TRUE(calls[1].slow);
  EXPECT_GE(calls[1].duration, milliseconds(25));
  EXPECT_THAT(calls[1].peer, HasSubstr("127.0.0.1:"));
}

TEST_P(MetricsTest, AnHttpRouteIsCountedByItsPatternAndItsStatus) {
  auto service = std::make_shared<HttpService>("web");
  service->On("GET /status/{code}", [](ServerContext&, const HttpRequest& request, HttpResponse& response) {
    response.status = std::stoi(std::string(request.parameters.Find("code").value_or("")));
    return Status();
  });
  const auto app = Measured(service, {.protocol = "http"});
  const HttpClient client(StubOf(*app, *app->address(), "http"));
  for (const int status : {200, 302, 404, 500})
    EXPECT_EQ(client.Get(fmt::format("/status/{}", status))->status, status);
  for (const MethodSnapshot& method :
       {MethodOf(*app, CallSide::kServer, "GET /status/{code}"), MethodOf(*app, CallSide::kClient, kOtherLabel)}) {
    EXPECT_EQ(Count(method, kOk), 2U);
    EXPECT_EQ(Count(method, kNotFound), 1U);
    EXPECT_EQ(Count(method, kInternal), 1U);
  }
}

TEST_P(MetricsTest, MessagesAreCountedAndHeartbeatsAreNot) {
  auto service = std::make_shared<TlvService>("game");
  service->On(1, [](ServerContext& context, const Buffer& body) { return SendTlv(context.connection(), 2, body); });
  const auto app = Measured(service, {.protocol = "tlv"});
  TlvPeer peer(*app);
  ASSERT_TRUE(peer.SendMessage(kTlvHeartbeatId) && peer.SendMessage(1, "hi"));
  EXPECT_EQ(peer.Next(), "2 hi");
  EXPECT_TRUE(Eventually([&] { return MethodOf(*app, CallSide::kServer, "1").calls() == 1; }));
  EXPECT_EQ(MethodOf(*app, CallSide::kServer, kOtherLabel).calls(), 0U);
}

TEST_P(MetricsTest, OwnMetricsAreExactAcrossThreadsThatComeAndGo) {
  const auto app = NewApp();
  const auto orders = *app->metrics().AddCounter({.name = "orders_total", .help = "Orders.", .labels = {"region"}});
  const Gauge level = app->metrics().AddGauge({.name = "level", .help = "Level."})->With();
  const Histogram sizes = app->metrics().AddHistogram({.name = "size_bytes", .help = "Sizes."}, {1, 10})->With();
  const auto count = [&] {
    for (int i = 0; i < 100; ++i) {
      orders.With({"eu"}).Add();
      level.Add(0.5);
      sizes.Observe(i % 2 == 0 ? 1 : 11);
      if (i % 10 == 0) SleepFor(std::chrono::microseconds(1));
    }
  };
  for (int round = 0; round < 2; ++round) {
    std::vector<std::jthread> threads;
    threads.emplace_back(count);
    for (int task = 0; task < 4; ++task) threads.emplace_back([&] { RunOn(*app->runtime(), count); });
    EXPECT_THAT(app->metrics().PrometheusText(), HasSubstr("# TYPE level gauge\n"));
  }
  orders.With({"eu"}).Add(-1);
  sizes.Observe(std::numeric_limits<double>::quiet_NaN());
  EXPECT_THAT(app->metrics().PrometheusText(),
              testing::AllOf(HasSubstr("orders_total{region=\"eu\"} 1000\n"), HasSubstr("level 500\n"),
                             HasSubstr("size_bytes_bucket{le=\"10\"} 500\n"), HasSubstr("size_bytes_sum 6000\n"),
                             HasSubstr("size_bytes_bucket{le=\"+Inf\"} 1000\n")));
}

std::unique_ptr<App> QuietApp() { return *App::Create(MakeConfig(ModelKind::kMerge, 1)); }

TEST(OwnMetrics, LabelValuesStayTextAndAreBounded) {
  const auto app = QuietApp();
  const auto seen = *app->metrics().AddCounter({.name = "a_total", .help = "A.", .labels = {"who"}, .max_series = 2});
  for (const std::string& who : std::vector<std::string>{"\"} 1\n\\\xff", std::string(999, 'x'), "third", "fourth"}) {
    seen.With({who}).Add();
  }
  seen.With({"too", "many"}).Add();
  EXPECT_EQ(app->metrics().PrometheusText(),
            fmt::format("# HELP a_total A.\n# TYPE a_total counter\na_total{{who=\"\\\"}} 1\\n\\\\\uFFFD\"}} 1\n"
                        "a_total{{who=\"{}\"}} 1\na_total{{who=\"_OTHER\"}} 3\n",
                        std::string(128, 'x')));
}

TEST(OwnMetrics, WhatPrometheusWouldRefuseIsAnError) {
  const auto app = QuietApp();
  const Metrics metrics = app->metrics();
  ASSERT_TRUE(metrics.AddCounter({.name = "a_total", .help = "A."}).ok());
  for (const auto& [options, cause] : std::vector<std::pair<MetricOptions, std::string>>{
           {{.name = "a_total", .help = "A."}, "in use"},
           {{.name = "b", .help = "B."}, "_total"},
           {{.name = "b c_total", .help = "B."}, "letters"},
           {{.name = "trpc_b_total", .help = "B."}, "the framework's"},
           {{.name = "b_total", .help = "B\n"}, "one line"},
           {{.name = "b_total", .help = "B.", .labels = {"le"}}, "Prometheus's own"},
           {{.name = "b_total", .help = "B.", .labels = {"x", "x"}}, "twice"}}) {
    EXPECT_THAT(metrics.AddCounter(options).status().ToString(), HasSubstr(cause));
  }
  EXPECT_TRUE(Is(metrics.AddHistogram({.name = "h", .help = "H."}, {2, 1}).status(), kInvalidArgument, "bounds"));
}

TEST(Latency, EveryDurationFindsItsBuckets) {
  const std::vector<double> bounds = {0.001, 0.1, 0.101, 7, 60'000};
  const internal::ConfiguredBuckets buckets(bounds);
  for (uint64_t step = 1; step < uint64_t{1} << 41; step += step / 50 + 1) {
    const size_t fine = internal::FineBucket(step);
    EXPECT_LE(LatencyDistribution::BucketStart(fine), Duration(step));
    EXPECT_GT(LatencyDistribution::BucketStart(fine + 1), Duration(step));
    EXPECT_EQ(buckets.Find(step, fine),
              std::ranges::lower_bound(bounds, static_cast<double>(step) / 1e6) - bounds.begin());
  }
  EXPECT_EQ(buckets.Find(7'000'000, internal::FineBucket(7'000'000)), 3U);
}

TEST(ObservingKeys, TheFilterOfTrpcCppTurnsMetricsOn) {
  const std::string keys = R"(
plugins:
  log: {default: [{name: default, min_level: 4}]}
  metrics: {prometheus: {histogram_module_cfg: [1, 60000], const_labels: {zone: 'a"b'}}})";
  for (const bool on : {false, true}) {
    const auto app = StartApp(*ParseConfig((on ? "server: {filter: [prometheus]}" : "") + keys, "a.yaml"), Echo());
    EXPECT_EQ(Text(ConnectTo<Greeter>(*app, *app->address()).SayHello(Hello("hi"))), "hi");
    EXPECT_EQ(app->metrics().measures_calls(), on);
    const std::string text = app->metrics().PrometheusText();
    EXPECT_EQ(text.find(R"(zone="a\"b",le="60"} 1)") != std::string::npos, on) << text;
  }
}

TEST(ObservingKeys, MistakesAreNamedAndHeadersAreHidden) {
  for (const auto& [keys, cause] : std::vector<std::pair<std::string, std::string>>{
           {"metrics: {prometheus: {histogram_module_cfg: [5, 1]}}", "each above the one before"},
           {"metrics: {prometheus: {const_labels: {method: a}}}", "already have the label"},
           {"metrics: {prometheus: {const_labels: [a]}}", "const_labels"},
           {"metrics: {promethues: {}}", "did you mean \"prometheus\""},
           {"telemetry: {opentelemetry: {addr: 'http://127.0.0.1:4318/v1/traces'}}", "leave out any scheme"},
           {"telemetry: {opentelemetry: {sampler: {fraction: 5}}}", "1% is 0.01"},
           {R"(telemetry: {opentelemetry: {headers: {a: "b\r\nc: d"}}})", "headers"}}) {
    EXPECT_THAT(ParseConfig("plugins: {" + keys + "}", "a.yaml").status().ToString(),
                testing::AllOf(HasSubstr("a.yaml:1"), HasSubstr(cause)));
  }
  EXPECT_THAT(ParseConfig("server: {filter: [opentelemetry]}", "a.yaml").status().ToString(), HasSubstr("addr"));
  const Config config = *ParseConfig("plugins: {telemetry: {opentelemetry: {headers: {key: sesame}}}}", "a.yaml");
  EXPECT_EQ(config.tracing.headers.at("key"), "sesame");
  EXPECT_THAT(*DescribeConfig(config), testing::AllOf(HasSubstr("{key: \"<hidden>\"}"), Not(HasSubstr("sesame"))));
}

}  // namespace
}  // namespace trpc::test
