#include <fmt/core.h>
#include <gmock/gmock.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "test/support/certificates.h"
#include "test/trpc/rpc/fixture.h"
#include "trpc/http_client.h"
#include "trpc/internal/admin/access.h"
#include "trpc/internal/admin/call_history.h"
#include "trpc/internal/admin/stack_views.h"
#include "trpc/runtime/internal/thread_local.h"
#include "trpc/runtime/sync/latch.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

// JSON as another parser reads it. What is missing is null.
class Value {
 public:
  explicit Value(const std::string& json) {
    EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(json, &value_).ok()) << json;
  }
  Value operator[](const char* key) const {
    const auto& fields = value_.struct_value().fields();
    return Value(fields.contains(key) ? fields.at(key) : google::protobuf::Value());
  }
  Value operator[](int index) const {
    return Value(index < size() ? value_.list_value().values(index) : google::protobuf::Value());
  }
  // The first item whose `key` is `wanted`.
  Value Find(const char* key, std::string_view wanted) const {
    int index = 0;
    while (index < size() && (*this)[index][key].text() != wanted) ++index;
    return (*this)[index];
  }
  int size() const { return value_.list_value().values_size(); }
  double number() const { return value_.number_value(); }
  std::string text() const { return std::string(value_.string_value()); }
  std::string dump() const { return value_.DebugString(); }

 private:
  explicit Value(google::protobuf::Value value) : value_(std::move(value)) {}
  google::protobuf::Value value_;
};

// A client of an App's admin port, with threads of its own.
class AdminClient {
 public:
  explicit AdminClient(const App& subject, TlsOptions ssl = {})
      : client_(*HttpClient::Connect(
            *app_, {.target = subject.admin_address()->ToString(), .timeout = kPatience, .ssl = std::move(ssl)})) {}

  Result<HttpResponse> Send(std::string verb, std::string path, Metadata headers = {},
                            std::string_view body = {}) const {
    HttpRequest request{.verb = std::move(verb), .path = std::move(path), .headers = std::move(headers)};
    request.body.Append(body);
    return client_.Send(request);
  }
  // The status and the body.
  std::string Ask(std::string verb, std::string path, Metadata headers = {}, std::string_view body = {}) const {
    const Result<HttpResponse> response = Send(std::move(verb), std::move(path), std::move(headers), body);
    return response.ok() ? fmt::format("{} {}", response->status, response->body.ToString())
                         : response.status().ToString();
  }
  std::string Get(std::string path, Metadata headers = {}) const {
    return Ask("GET", std::move(path), std::move(headers));
  }
  Value View(const std::string& name) const { return Value(Get("/api/" + name).substr(4)); }

 private:
  std::unique_ptr<App> app_ = *App::Create(MakeConfig(ModelKind::kMerge, 1));
  HttpClient client_;
};

auto Answers(int status, const std::string& text = "") {
  return testing::AllOf(testing::StartsWith(std::to_string(status)), HasSubstr(text));
}

Config WithAdmin(Config config, AdminConfig admin = {}) {
  config.server.admin = std::move(admin);
  config.server.admin.port = 0;
  return config;
}

std::unique_ptr<App> StartWithAdmin(AdminConfig admin = {}, std::shared_ptr<Service> service = Echo()) {
  return StartApp(WithAdmin(MakeConfig(ModelKind::kFiberV2), std::move(admin)), std::move(service));
}

TRPC_OPAQUE void PassThroughMutex(std::mutex& mutex) { const std::lock_guard lock(mutex); }

TRPC_OPAQUE void WaitAtGate(Latch& gate) {
  gate.wait();
  asm volatile("");
}

class AdminOnModel : public RpcTest {};
TRPC_ON_EVERY_MODEL(AdminOnModel);

TEST_P(AdminOnModel, AnswersWhileEveryWorkerIsStuckOnAMutex) {
  std::mutex mutex;
  Latch gate(1);
  std::atomic<int> arrived = 0;
  // The first call parks, and the next two each take a thread.
  const auto server = StartApp(
      WithAdmin(ConfigWith(), {.stuck_time = 1ms}),
      EchoOrHold([&](ServerContext& /*context*/) { ++arrived == 1 ? WaitAtGate(gate) : PassThroughMutex(mutex); }));
  const AdminClient admin(*server);
  std::unique_lock lock(mutex);
  std::vector<RawPeer> peers;
  // On merge a connection belongs to one thread, so all are opened first, and they fall to the threads in turn.
  for (int peer = 0; peer < 3; ++peer) {
    ASSERT_TRUE(peers.emplace_back(*server->address()).Send(kSayHello, Body("hi")));
    ASSERT_TRUE(peers.back().Receive());
  }
  for (int peer = 0; peer < 3; ++peer) {
    peers[peer].Send(kSayHello, Body("hold"));
    EXPECT_TRUE(Eventually([&] { return arrived == peer + 1; }));
  }

  EXPECT_TRUE(Eventually([&] { return admin.Get("/healthz").starts_with("503"); }));
  EXPECT_THAT(admin.Get("/readyz"), Answers(503, R"(every worker of thread model "default" is stuck)"));
  for (const char* path :
       {"/", "/metrics", "/api/methods", "/api/workers", "/api/backends", "/api/calls", "/api/config", "/api/log"}) {
    EXPECT_THAT(admin.Get(path), Answers(200)) << path;
  }
  EXPECT_EQ(admin.View("status")["stuck_workers"].number(), 2);
  const Value connections = admin.View("connections")["servers"][0];
  EXPECT_EQ(connections["open"].number(), 3);
  EXPECT_EQ(connections["connections"][2]["calls"].number(), 1);
  EXPECT_GT(connections["connections"][2]["tcp"]["received_bytes"].number(), 0);
  const Value stacks = admin.View("stacks");
  EXPECT_EQ(stacks["stuck"].size(), 2);
  EXPECT_EQ(stacks["stuck"][1]["running"].text(), kSayHello);
  EXPECT_THAT(stacks["stuck"][1]["frames"].dump(), HasSubstr("PassThroughMutex"));
  EXPECT_THAT(stacks["waiting"].Find("running", kSayHello)["frames"].dump(), HasSubstr("WaitAtGate"));

  lock.unlock();
  gate.count_down();
  for (RawPeer& peer : peers) EXPECT_TRUE(peer.Receive());
  EXPECT_EQ(admin.Get("/healthz"), "200 ok\n");
}

TEST(Admin, IsOffUnlessConfiguredAndThenOnLoopback) {
  for (const char* text : {"server: {app: a}", "server: {admin_port: 0, admin_ip: 127.0.0.1}"}) {
    EXPECT_FALSE(ParseConfig(text, "s.yaml")->server.admin.port);
  }
  EXPECT_EQ(ParseConfig("server: {admin_port: 8001}", "s.yaml")->server.admin.port, 8001);
  EXPECT_FALSE(StartApp(MakeConfig(ModelKind::kMerge), Echo())->admin_address().ok());
  Config config = *ParseConfig("server: {admin_port: Any}", "s.yaml");
  config.log.min_level = LogLevel::kError;
  EXPECT_THAT(StartApp(config, Echo())->admin_address()->ToString(), testing::StartsWith("127.0.0.1:"));
}

TEST(Admin, FaultInItsKeysNamesTheKeyAndLine) {
  for (const auto& [line, cause] : {std::pair("admin_ip: everywhere", "admin_ip"),
                                    {"admin_hosts: ['http://a:1']", "admin_hosts.*no scheme"},
                                    {"admin_token: two words", "admin_token.*no spaces"},
                                    {"admin_token: ' '", "admin_token.*no token"},
                                    {"admin_token: ''", "admin_token.*is empty"},
                                    {"admin_token_file: /missing", "admin_token_file.*No such file"},
                                    {"admin_ssl: {enable: true, cert_path: /missing}", "cert_path.*No such file"}}) {
    const Status status = ParseConfig(fmt::format("server:\n  admin_port: 1\n  {}\n", line), "s.yaml").status();
    EXPECT_THAT(std::string(status.message()), testing::ContainsRegex(fmt::format("^s.yaml:3: .*{}", cause)));
  }
  EXPECT_TRUE(Is(ParseConfig("server: {admin_port: 70000}", "s.yaml").status(), StatusCode::kInvalidArgument, "65535"));
}

TEST(Admin, TakenPortFailsTheStartAndLeavesNothingListening) {
  RawServer taken;
  taken.Listen();
  Config config = MakeConfig(ModelKind::kMerge);
  config.server.admin.port = taken.address().port();
  const auto app = *App::Create(config);
  ASSERT_TRUE(IsOk(app->Serve(Echo())));
  EXPECT_THAT(app->Start().ToString(), testing::ContainsRegex("server.admin_port.*in use"));
  EXPECT_FALSE(app->address().ok());
}

TEST(Admin, ReadinessFollowsTheApplicationAndTheDrain) {
  Latch held(1);
  Latch gate(1);
  const Pair pair = [&] {
    auto server = StartWithAdmin({}, EchoOrHold([&](ServerContext& /*context*/) {
                                   held.count_down();
                                   gate.wait();
                                 }));
    auto caller = *App::Create(MakeConfig(ModelKind::kMerge));
    auto client = ConnectTo<Greeter>(*caller, *server->address());
    return Pair{std::move(server), std::move(caller), std::move(client)};
  }();
  const AdminClient admin(*pair.server);
  pair.server->SetHealth("", false);
  EXPECT_THAT(admin.Get("/readyz"), Answers(503, "not serving"));
  pair.server->SetHealth("", true);
  EXPECT_EQ(admin.Get("/readyz"), "200 ok\n");

  auto reply = pair.client.async().SayHello(Hello("hold"));
  held.wait();
  std::jthread stopper([&] { EXPECT_TRUE(IsOk(pair.server->Stop())); });
  EXPECT_TRUE(Eventually([&] { return admin.Get("/readyz") == "503 the server is stopping\n"; }));
  EXPECT_EQ(admin.Get("/healthz"), "200 ok\n");
  gate.count_down();
  EXPECT_EQ(Text(std::move(reply).Get()), "hold");
}

TEST(Admin, ViewsShowCallsTheirErrorsAndBackends) {
  const std::string error = "<b>\"sold\" out</b>\n\xff";
  const auto server = StartWithAdmin({}, Handle([&](ServerContext&, const HelloRequest& request, HelloReply&) {
                                       return request.msg().empty() ? Status() : Status(StatusCode::kAborted, error);
                                     }));
  const AdminClient admin(*server);
  const auto client = ConnectTo<Greeter>(*server, *server->address(), {.name = "self", .timeout = kPatience});
  for (const char* text : {"", "", "fail"}) std::ignore = client.SayHello(Hello(text));
  const auto method = [&] { return admin.View("methods")["methods"].Find("method", kSayHello); };
  ASSERT_TRUE(Eventually([&] { return method()["calls"].number() == 3; }));
  EXPECT_EQ(method()["errors"]["ABORTED"].number(), 1);
  EXPECT_GT(method()["history"]["p99"][0].number(), 0);
  EXPECT_EQ(admin.View("calls")["calls"].Find("side", "server")["message"].text(), "<b>\"sold\" out</b>\n\uFFFD");
  const Value backend = admin.View("backends")["clients"].Find("name", "self")["backends"][0];
  EXPECT_EQ(backend["address"].text(), server->address()->ToString());
  EXPECT_EQ(backend["health"].text(), "healthy");
  const Value model = admin.View("workers")["thread_models"][0];
  EXPECT_GT(model["workers"][0]["tasks"].number() + model["workers"][1]["tasks"].number(), 3);
  EXPECT_LT(model["history"]["mean_load"][0].number(), 1);
  const Result<HttpResponse> metrics = admin.Send("GET", "/metrics");
  EXPECT_EQ(metrics->headers.Find("content-type"), Metrics::kPrometheusContentType);
  EXPECT_THAT(metrics->body.ToString(), HasSubstr(std::string(kSayHello)));
  EXPECT_THAT(metrics->body.ToString(), Not(HasSubstr("/api/")));
  EXPECT_THAT(admin.Get("/api/methods?id=x"), Answers(400, "id: "));
  EXPECT_THAT(admin.Get("/api/nothing"), Answers(404));
}

TEST(CallHistory, RatesAreOfTheLastTenSecondsAndOldPointsGo) {
  internal::CallHistory history;
  MetricsSnapshot snapshot{.services = {{.methods = {{.method = "steady"}}}}};
  for (int second = 0; second <= 400; ++second) {
    std::vector<MethodSnapshot>& methods = snapshot.services[0].methods;
    if (second == 396) methods.push_back({.method = "late"});
    snapshot.time += 1s;
    methods.front().by_code[0] += second <= 390 ? 7 : 100;
    methods.back().by_code[5] += second >= 396 ? 4 : 0;
    history.Add(snapshot);
  }
  const Value view(history.View(std::nullopt).text());
  EXPECT_EQ(view["served"]["calls_per_second"].number(), 102);
  EXPECT_EQ(view["methods"][1]["recent"]["errors_per_second"].number(), 2);
  EXPECT_EQ(view["methods"][1]["history"]["age"].size(), 5);
  const Value steady = view["methods"][0]["history"];
  EXPECT_EQ(steady["age"].size(), 300);
  EXPECT_EQ(steady["age"][0].number(), 299);
  EXPECT_EQ(steady["calls_per_second"][0].number(), 7);
  EXPECT_EQ(Value(history.View(1).text())["methods"][0]["history"]["age"].size(), 0);
}

TEST(Admin, ConfigHidesSecretsAndTheApplicationsSections) {
  const auto server = StartApp(*ParseConfig(R"(
server: {app: shop, admin_port: any, admin_token: hush1, filter: [bearer_token]}
plugins:
  filter: {bearer_token: {token: hush2}}
  log: {default: [{name: default, min_level: error}]}
database: {password: hush3}
)",
                                            "s.yaml"),
                               Echo());
  const std::string text = AdminClient(*server).Get("/api/config", {{"authorization", "Bearer hush1"}});
  EXPECT_THAT(text, Not(HasSubstr("hush")));
  const Value view(text.substr(4));
  EXPECT_EQ(view["config"]["server"]["app"].text(), "shop");
  EXPECT_EQ(view["config"]["server"]["admin_token"].text(), "<hidden>");
  EXPECT_EQ(view["application_keys"][0].text(), "database");
}

TEST(Admin, SetsTheLogLevel) {
  const Folder folder;
  Config config = WithAdmin(MakeConfig(ModelKind::kMerge));
  config.log.file = FileSinkConfig{.filename = folder.path() + "/log"};
  const auto server = StartApp(config, Echo());
  const AdminClient admin(*server);
  server->logger().Debug("before");
  EXPECT_THAT(admin.Ask("PUT", "/api/log", {}, R"({"level": "loud"})"), Answers(400, "trace, debug"));
  EXPECT_THAT(admin.Ask("PUT", "/api/log", {}, "debug"), Answers(400, "must be like"));
  EXPECT_EQ(admin.View("log")["level"].text(), "error");
  EXPECT_THAT(admin.Ask("PUT", "/api/log", {}, R"({"level": "DEBUG"})"), Answers(200, R"("level":"debug")"));
  server->logger().Debug("after");
  server->logger().Flush();
  EXPECT_THAT(ReadFile(config.log.file->filename),
              testing::AllOf(Not(HasSubstr("before")), HasSubstr("sets the log level to debug"), HasSubstr("after")));
}

TEST(Admin, ProfilesOneAtATimeAndAStopCutsOneShort) {
  const auto server = StartWithAdmin();
  const AdminClient admin(*server);
  EXPECT_THAT(admin.Ask("POST", "/api/profile?seconds=61"), Answers(400, "seconds: "));
  EXPECT_THAT(admin.Ask("POST", "/api/profile?format=svg"), Answers(400, "json or folded"));
  EXPECT_THAT(admin.Get("/api/profile"), Answers(405));
  std::array<std::string, 2> outcomes;
  std::atomic<int> ended = 0;
  {
    const auto ask = [&](std::string& outcome) {
      outcome = admin.Ask("POST", "/api/profile?seconds=60");
      ++ended;
    };
    const std::jthread first(ask, std::ref(outcomes[0]));
    const std::jthread second(ask, std::ref(outcomes[1]));
    EXPECT_TRUE(Eventually([&] { return ended == 1; }));
    EXPECT_EQ(admin.Get("/healthz"), "200 ok\n");
    EXPECT_TRUE(IsOk(server->Stop()));
  }
  EXPECT_THAT(outcomes, testing::UnorderedElementsAre(HasSubstr("another profile"), Answers(503, "stopping")));
}

TEST(Admin, FoldedProfileKeepsEachStackOnItsLine) {
  const internal::NamedProfile profile{.stacks = {{{"/a;b\nc", "main", "Work()"}, 3}, {{"idle"}, 1}}};
  EXPECT_EQ(profile.Folded(), "/a_b_c;main;Work() 3\nidle 1\n");
}

TEST(Admin, AnotherSitesPageCanNeitherReadNorChangeAnything) {
  const auto server = StartWithAdmin({.hosts = {"Ops.Test"}});
  const AdminClient admin(*server);
  for (const Metadata& headers : std::vector<Metadata>{{{"origin", "https://other.test"}},
                                                       {{"origin", "null"}},
                                                       {{"origin", "http://127.0.0.1:1"}},
                                                       {{"sec-fetch-site", "cross-site"}},
                                                       {{"sec-fetch-site", "same-site"}},
                                                       {{"host", "other.test"}, {"origin", "http://other.test"}},
                                                       {{"host", "localhost.other.test"}},
                                                       {{"host", "127.0.0.1.other.test:80"}}}) {
    for (const char* path : {"/healthz", "/metrics", "/api/config"})
      EXPECT_THAT(admin.Get(path, headers), Answers(403));
    EXPECT_THAT(admin.Ask("PUT", "/api/log", headers, R"({"level": "trace"})"), Answers(403));
    EXPECT_THAT(admin.Ask("POST", "/api/profile", headers), Answers(403));
  }
  EXPECT_EQ(admin.View("log")["level"].text(), "error");
  EXPECT_THAT(admin.Get("/", {{"host", "other.test"}}), Answers(403, "server.admin_hosts"));
  for (const char* host : {"localhost:9", "LOCALHOST.", "[::1]:9", "ops.test:9"}) {
    EXPECT_THAT(admin.Get("/api/log", {{"host", host}, {"origin", std::string("http://") + host}}), Answers(200));
  }
  const Result<HttpResponse> page = admin.Send("GET", "/", {{"sec-fetch-site", "cross-site"}});
  EXPECT_EQ(page->status, 200);
  EXPECT_THAT(
      std::string(page->headers.Find("content-security-policy").value_or("")),
      testing::AllOf(HasSubstr("default-src 'none'"), HasSubstr("frame-ancestors 'none'"), Not(HasSubstr("unsafe"))));
}

TEST(Admin, TokenGuardsAllButThePageAndTheProbes) {
  const Folder folder;
  const auto server = StartWithAdmin({.token_file = folder.Write("tokens", "\xEF\xBB\xBFone\r\ntwo\r\n")});
  const AdminClient admin(*server);
  for (const char* path : {"/", "/healthz", "/readyz"}) EXPECT_THAT(admin.Get(path), Answers(200));
  for (const char* path : {"/metrics", "/api/status", "/api/methods", "/api/workers", "/api/connections",
                           "/api/backends", "/api/calls", "/api/stacks", "/api/config", "/api/log"}) {
    EXPECT_THAT(admin.Get(path), Answers(401)) << path;
    EXPECT_THAT(admin.Get(path, {{"authorization", "Bearer on"}}), Answers(401)) << path;
    EXPECT_THAT(admin.Get(path, {{"authorization", "Bearer one"}}), Answers(200)) << path;
  }
  EXPECT_THAT(admin.Ask("PUT", "/api/log", {}, R"({"level": "trace"})"), Answers(401));
  EXPECT_THAT(admin.Ask("POST", "/api/profile"), Answers(401));
  EXPECT_THAT(admin.Get("/metrics", {{"authorization", "Bearer two"}, {"host", "any.test"}}), Answers(200));
  EXPECT_THAT(admin.Get("/healthz", {{"host", "any.test"}}), Answers(403));
}

TEST(Admin, SpeaksMutualTlsAndShowsWhoIsConnected) {
  const Authority authority;
  TlsOptions ssl = authority.ServerOptions();
  ssl.mutual_auth = true;
  const auto server = StartApp(WithAdmin(MakeConfig(ModelKind::kMerge, {.ssl = ssl}), {.ssl = ssl}), Echo());
  const TlsOptions own = authority.ClientOptions(authority.Issue({.common_name = "ops"}));
  const auto client = ConnectTo<Greeter>(*server, *server->address(), {.timeout = kPatience, .ssl = own});
  ASSERT_EQ(Text(client.SayHello(Hello("hi"))), "hi");
  EXPECT_EQ(AdminClient(*server, own).View("connections")["servers"][0]["connections"][0]["tls"]["peer"].text(),
            "CN=ops");
  EXPECT_THAT(AdminClient(*server, authority.ClientOptions()).Get("/healthz"), HasSubstr("certificate required"));
  EXPECT_THAT(AdminClient(*server).Get("/healthz"), testing::StartsWith("UNAVAILABLE"));
}

TEST(AdminAccess, OtherHostsNeedATokenOrACertificateForAllButMetricsAndProbes) {
  using enum internal::Exposure;
  const auto allows = [](const char* ip, internal::Exposure exposure, bool certificate = false,
                         const char* token = "") {
    return internal::CheckAccess({.token = token}, {*Address::FromIp(ip, 1), {}, certificate}, exposure,
                                 [] { return Status(); })
        .ok();
  };
  for (const char* ip : {"127.0.0.2", "::1", "::ffff:127.0.0.1"}) EXPECT_TRUE(allows(ip, kPrivate)) << ip;
  for (const char* ip : {"192.0.2.127", "::12", "::ffff:192.0.2.1"}) {
    EXPECT_FALSE(allows(ip, kPrivate)) << ip;
    EXPECT_TRUE(allows(ip, kMetrics) && allows(ip, kProbe) && allows(ip, kPrivate, true) &&
                allows(ip, kPrivate, false, "token"));
  }
}

}  // namespace
}  // namespace trpc::test
