// Runs `trpcctl bench` as a user does, against servers in this process.

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <functional>
#include <thread>

#include "benchmarks/echo_service.h"
#include "test/support/rpc.h"
#include "test/trpc/ctl/fixture.h"
#include "trpc/app.h"
#include "trpc/codec/trpc/protocol.h"
#include "trpc/ctl/load/histogram.h"
#include "trpc/ctl/load/sweep.h"
#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/net/address.h"
#include "trpc/tlv_service.h"

namespace trpc {
namespace {

using namespace std::chrono_literals;
using ctl::LatencyHistogram;
using internal::Descriptor;

Printed Bench(const std::string& flags) { return Trpcctl("bench --warmup=0 " + flags); }

// A socket bound to a free port on loopback.
struct Port {
  Port() {
    const Address any = *Address::FromIp("127.0.0.1", 0);
    sockaddr_storage storage{};
    auto* const bound = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    TRPC_CHECK(bind(socket.get(), any.data(), any.size()) == 0 && getsockname(socket.get(), bound, &size) == 0,
               "cannot bind");
    target = "--target=" + Address(bound, size).ToString();
  }

  Descriptor socket{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string target;
};

// Serves one connection, misbehaving as no real server can be told to.
class ScriptedServer {
 public:
  enum class Action : uint8_t { kReply, kIgnore, kClose, kSendGarbage };
  // Is given the number of the call, from 0, and may change the reply.
  using Script = std::function<Action(int, Frame&)>;

  explicit ScriptedServer(Script script) : script_(std::move(script)) {
    TRPC_CHECK(listen(port_.socket.get(), 1) == 0, "cannot listen");
    thread_ = std::jthread([this] { Serve(Descriptor(accept4(port_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC))); });
  }
  ~ScriptedServer() { shutdown(port_.socket.get(), SHUT_RDWR); }

  Printed Load(const std::string& flags) const { return Bench(port_.target + " --connections=1 " + flags); }

 private:
  void Serve(const Descriptor& socket) {
    const std::unique_ptr<Codec> codec = TrpcProtocol().NewServerCodec({});
    std::array<char, 4096> bytes{};
    Buffer input;
    int calls = 0;
    for (ssize_t size = 0; (size = recv(socket.get(), bytes.data(), bytes.size(), 0)) > 0;) {
      input.Append({bytes.data(), static_cast<size_t>(size)});
      for (Frame frame; *codec->Decode(input, frame); frame.Clear()) {
        const Action action = script_(calls++, frame);
        if (action == Action::kClose) return;
        Buffer output(action == Action::kSendGarbage ? "HTTP/1.1 400 Bad Request\r\n" : "");
        if (action == Action::kReply) {
          EXPECT_TRUE(codec->Encode(frame, output).ok());
        }
        send(socket.get(), output.ToString().data(), output.size(), MSG_NOSIGNAL);
      }
    }
  }

  Script script_;
  Port port_;
  std::jthread thread_;
};

using Action = ScriptedServer::Action;

TEST(LatencyHistogram, PercentilesAreWithinOnePercentAbove) {
  for (const Duration unit : {Duration(1), Duration(997), Duration(1h)}) {
    LatencyHistogram odd;
    LatencyHistogram all;
    for (int i = 1; i <= 1000; ++i) (i % 2 == 1 ? odd : all).Add(i * unit);
    all.Merge(odd);
    for (const int rank : {1, 125, 500, 875, 1000}) {
      EXPECT_GE(all.Percentile(rank / 1000.0), rank * unit);
      EXPECT_LE(all.Percentile(rank / 1000.0), rank * unit + rank * unit / 100);
    }
    EXPECT_EQ(all.count(), 1000U);
    EXPECT_EQ(all.max(), 1000 * unit);
    EXPECT_LE(std::chrono::abs(all.mean() - unit * 1001 / 2), 1ns);
  }
}

TEST(LatencyHistogram, TakesTheExtremes) {
  LatencyHistogram histogram;
  EXPECT_EQ(histogram.Percentile(0.5), 0ns);
  histogram.Add(-1ns);
  histogram.Add(Duration::max());
  EXPECT_EQ(histogram.Percentile(0.5), 0ns);
  EXPECT_EQ(histogram.Percentile(1), Duration::max());
}

TEST(Bench, BadFlagsAreNamed) {
  const Port closed;
  for (const auto& [flags, cause] : std::vector<std::pair<std::string, std::string>>{
           {"--conections=1", R"(unknown flag "--conections"; did you mean "--connections"?)"},
           {"--rate", "--rate needs a value"},
           {"--connections=0", "--connections must be"},
           {"--in-flight=-1", "--in-flight must be"},
           {"--duration 5", "--duration must be a time with a unit"},
           {"--timeout=inf", "--timeout must be"},
           {"--format=xml", "--format must be"},
           {"--threads=3 --connections=2", "3 threads"},
           {"--connections=10000 --in-flight=10000", "at most"},
           {"--payload=1 --body-file=x", "either"},
           {"--body-file=/", "Is a directory"},
           {"--slo=p99=10", "p99 must be a time with a unit"},
           {"--slo=p200=1ms", "is not like p99=10ms"},
           {"--slo=errors=1", "such as 0.1%"},
           {"--weight=2 --method=/a.B/C --method=/a.B/D", "write --weight after"},
           {"--messages=2", "for a stream of requests"},
           {"--protocol=http --in-flight=2", "raise --connections"},
           {"--content-type=JSON", "needs --data"},
           {"--untyped --data='{\"a\":}'", "--data:1: not valid JSON"},
           {"--html=/no/such/folder/report.html", "cannot write"},
           {"--ca-cert=/no/such.pem", "/no/such.pem"},
           {"--target=127.0.0.1:70000", "--target"},
       }) {
    const Printed outcome = Bench(closed.target + " " + flags);
    EXPECT_EQ(outcome.exit_code, 2) << flags;
    EXPECT_TRUE(outcome.Says(cause)) << outcome.output;
  }
  EXPECT_TRUE(Bench("").Says("--target is required"));
  EXPECT_TRUE(Bench("--help").Says("--in-flight=N"));
}

TEST(Bench, ClosedPortIsNamed) {
  const Port closed;
  const Printed outcome = Bench(closed.target);
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_TRUE(outcome.Says("connect to 127.0.0.1:") && outcome.Says("refused")) << outcome.output;
}

TEST(Bench, FixedRateChargesAStallToEveryCallItHeldUp) {
  const ScriptedServer server([](int call, Frame& /*reply*/) {
    if (call == 0) std::this_thread::sleep_for(300ms);
    return Action::kReply;
  });
  const Printed outcome = server.Load("--rate=1000 --in-flight=1 --duration=100ms --timeout=60s --format=json");
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(outcome["succeeded"], 100);
  EXPECT_GE(outcome["latency_us.p50"], 200'000);
}

TEST(Bench, EveryCallDueToASilentServerTimesOutOnce) {
  const ScriptedServer server([](int /*call*/, Frame& /*reply*/) { return Action::kIgnore; });
  const Printed outcome = server.Load("--rate=10000 --in-flight=3 --duration=100ms --timeout=30ms --format=json");
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_EQ(outcome["failed"], 1000);
  ASSERT_EQ(outcome.Size("errors"), 1);
  EXPECT_EQ(outcome.Text("errors.0.code"), "DEADLINE_EXCEEDED");
}

TEST(Bench, CountsTlvEchoesOfItsOwnIdOnly) {
  for (const std::string protocol : {"tlv", "ltv_little_endian"}) {
    std::atomic<int> echoes = 0;
    const auto service = std::make_shared<TlvService>("echo");
    service->On(7, [&echoes](ServerContext& context, const Buffer& payload) {
      EXPECT_EQ(payload.size(), 5U);
      ++echoes;
      EXPECT_TRUE(SendTlv(context.connection(), 8, payload).ok());
      return SendTlv(context.connection(), 7, payload);
    });
    const auto server = test::StartApp(test::MakeConfig(test::ModelKind::kMerge, {.protocol = protocol}), service);
    const Printed outcome =
        Bench("--target=" + server->address()->ToString() + " --protocol=" + protocol +
              " --method=7 --payload=5 --connections=3 --in-flight=8 --duration=50ms --format=json");
    EXPECT_EQ(outcome.exit_code, 0) << outcome.output;
    EXPECT_EQ(outcome["succeeded"], echoes);
  }
  EXPECT_TRUE(Bench("--target=127.0.0.1:1 --protocol=tvl").Says("--protocol must be one of"));
  EXPECT_TRUE(Bench("--target=127.0.0.1:1 --protocol=tlv --method=/a.B/C").Says("32-bit message id"));
}

TEST(Bench, LateReplyIsNotTakenForTheNextCall) {
  const ScriptedServer server([previous = uint32_t{12345}](int /*call*/, Frame& reply) mutable {
    std::swap(reply.id, previous);
    return Action::kReply;
  });
  const Printed outcome = server.Load("--duration=200ms --timeout=10ms --format=json");
  EXPECT_EQ(outcome["succeeded"], 0);
  EXPECT_GE(outcome["failed"], 1);
}

TEST(Bench, LosingTheLastConnectionEndsTheRunWithTheCause) {
  for (const Action action : {Action::kClose, Action::kSendGarbage}) {
    const ScriptedServer server([&](int call, Frame& /*reply*/) { return call < 5 ? Action::kReply : action; });
    const Printed outcome = server.Load("--duration=1h --timeout=60s --format=json");
    EXPECT_EQ(outcome.exit_code, 1);
    EXPECT_EQ(outcome["succeeded"], 5);
    EXPECT_EQ(outcome["failed"], 1);
    EXPECT_EQ(outcome["connections_lost"], 1);
    EXPECT_TRUE(outcome.Says(action == Action::kClose ? "closed the connection" : "bad magic")) << outcome.output;
  }
}

TEST(Bench, ServersErrorsStayBoundedText) {
  const auto script = [](int call, Frame& reply) {
    reply.status = Status::Application(call + 1, "\x1b[2J\"\\\xff\n" + std::string(1000, 'x'));
    return Action::kReply;
  };
  const std::string flags = "--rate=10000 --duration=20ms --timeout=60s";
  const Printed json = ScriptedServer(script).Load(flags + " --format=json");
  EXPECT_EQ(json["failed"], 200);
  EXPECT_LE(json.Size("errors"), 65);
  EXPECT_LT(json.Text("errors.0.first_message").size(), 300U);
  const Printed table = ScriptedServer(script).Load(flags);
  EXPECT_TRUE(table.Says(R"(\x1b[2J)") && !table.Says("\x1b")) << table.output;
}

class BenchOnApp : public ::testing::Test {
 protected:
  Printed Load(const std::string& flags) const { return Bench(server_.flags() + flags); }

  const Served server_;
  const Folder folder_;
};

TEST_F(BenchOnApp, CountsExactlyTheCallsThatWereServed) {
  const Printed outcome = Load("--connections=5 --in-flight=3 --threads=2 --duration=500ms --format=json");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.output;
  EXPECT_EQ(outcome["succeeded"], server_.seen().calls);
  EXPECT_EQ(server_.seen().messages.begin()->first.size(), 10U);
  EXPECT_NEAR(outcome["calls_per_second"] * outcome["seconds"] / outcome["succeeded"], 1, 0.05);
  EXPECT_GT(outcome["latency_us.p50"], 0);
  EXPECT_LE(outcome["latency_us.p50"], outcome["latency_us.p999"]);
}

TEST_F(BenchOnApp, ThreadsShareAFixedRate) {
  const Printed outcome = Load("--connections=4 --threads=3 --rate=1000 --duration=200ms");
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(server_.seen().calls, 200);
  EXPECT_TRUE(outcome.Says("200 succeeded and 0 failed") && outcome.Says("p99.9")) << outcome.output;
}

TEST_F(BenchOnApp, SendsMoreThanTheSocketTakesAtOnce) {
  const Printed outcome = Load("--connections=1 --payload=8000000 --rate=1000 --duration=4ms --format=json");
  EXPECT_EQ(outcome["succeeded"], 4) << outcome.output;
  EXPECT_EQ(server_.seen().messages.begin()->first.size(), 8'000'000U);
}

TEST_F(BenchOnApp, ReportsErrorsByCode) {
  const std::string flags = " --connections=1 --rate=1000 --duration=10ms --format=json";
  const Printed unknown = Load("--method=/trpc.test.helloworld.Greeter/Nope" + flags);
  EXPECT_EQ(unknown.exit_code, 1);
  ASSERT_EQ(unknown.Size("errors"), 1);
  EXPECT_EQ(unknown["errors.0.ret"], 12);
  EXPECT_EQ(unknown["errors.0.count"], 10);

  const std::string path = folder_.Write("body", "\n\007fail:42");
  const Printed failed = Load("--body-file='" + path + "'" + flags);
  ASSERT_EQ(failed.Size("errors"), 1);
  EXPECT_EQ(failed["errors.0.func_ret"], 42);
}

TEST_F(BenchOnApp, WarmUpIsSentButNotCounted) {
  const Printed outcome = Load("--connections=2 --rate=1000 --warmup=50ms --duration=100ms --format=json");
  EXPECT_EQ(server_.seen().calls, 150);
  EXPECT_EQ(outcome["succeeded"], 100);
}

TEST_F(BenchOnApp, MixFollowsItsWeightsAndTakesBodiesInTurn) {
  const std::string lines = folder_.Write("lines", "\xef\xbb\xbf{\"msg\": \"a\"}\r\n\r\n{\"msg\": \"b\"}\r\n");
  const Printed outcome =
      Load("--connections=2 --rate=10000 --duration=100ms --method=SayHello --weight=9 --data-file=" + lines +
           R"( --method=Greeter/SayHello --name=rare --data='{"msg":"fail:3"}' --format=json)");
  EXPECT_NEAR(outcome["methods.0.succeeded"], 900, 3);
  EXPECT_EQ(outcome["methods.1.failed"], 1000 - outcome["succeeded"]);
  EXPECT_EQ(outcome.Text("methods.1.name"), "rare");
  EXPECT_NEAR(server_.seen().messages["a"], server_.seen().messages["b"], 1);
  EXPECT_EQ(server_.seen().messages["fail:3"], outcome["errors.0.count"]);
}

TEST_F(BenchOnApp, SweepStopsBelowWhatTheServerCanCarry) {
  // Its two workers can serve at most 400 of these a second.
  const std::string load = R"(--connections=4 --duration=150ms --data='{"msg":"block:5000"}' )";
  const Printed sweep = Load(load + "--rate=1200,100 --slo=P50=30s --format=json");
  EXPECT_EQ(sweep["runs.0.rate"], 100);
  EXPECT_EQ(sweep.Text("runs.1.missed"), "fell behind");
  const Printed hopeless = Load(load + "--rate=200 --slo=p50=1ms");
  EXPECT_EQ(hopeless.exit_code, 1);
  EXPECT_TRUE(hopeless.Says("No rate that was tried met p50=1ms") && hopeless.Says("p50 was")) << hopeless.output;
}

TEST_F(BenchOnApp, SaysWhenTheGeneratorWasHeldUp) {
  Program bench({TRPCCTL_PROGRAM, "bench", "--target=" + server_.address(), "--connections=1", "--rate=200",
                 "--warmup=0", "--duration=1h", "--timeout=1h"});
  ASSERT_TRUE(test::Eventually([&] { return server_.seen().calls > 0; }));
  bench.Signal(SIGSTOP);
  std::this_thread::sleep_for(1s);
  const int before = server_.seen().calls;
  bench.Signal(SIGCONT);
  ASSERT_TRUE(test::Eventually([&] { return server_.seen().calls > before + 210; }));
  bench.Signal(SIGINT);
  EXPECT_EQ(bench.Wait(), 0);
  EXPECT_THAT(bench.output(), ::testing::HasSubstr("The load generator was the limit"));
}

TEST_F(BenchOnApp, PlainHttpRoutesFailByStatusAndSurviveClosedConnections) {
  const std::string load = "--protocol=http --connections=2 --rate=500 --duration=40ms ";
  const Printed closing = Load(load + "--method='GET /status/200' --metadata=connection=close --format=json");
  EXPECT_EQ(closing.exit_code, 0) << closing.output;
  EXPECT_EQ(closing["succeeded"], 20);
  const Printed failing = Load(load + "--method='GET /status/503' --format=json");
  EXPECT_EQ(failing["errors.0.func_ret"], 503);
}

class BenchOverWire : public ::testing::TestWithParam<Wire> {
 protected:
  Printed Load(const std::string& flags) const {
    return Bench(server_.flags() + "--connections=2 " + flags + " --format=json");
  }
  const Served server_{GetParam()};
};

TEST_P(BenchOverWire, CountsExactlyTheCallsThatWereServed) {
  const Printed outcome = Load(R"(--duration=200ms --data='{"msg":"hi"}' --metadata=user=ann)");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.output;
  EXPECT_EQ(outcome["succeeded"], server_.seen().messages["hi"]);
  EXPECT_EQ(server_.seen().user, "ann");
  EXPECT_EQ(Load("--rate=1000 --duration=3ms --payload=3000000")["succeeded"], 3);
}

TEST_P(BenchOverWire, StreamsOutlastTheirWindows) {
  const std::string load = R"(--rate=1000 --duration=3ms --data='{"msg":")" + std::string(20'000, 'x') + "\"}' ";
  const Printed download = Load(load + "--method=Download --replies=100");
  EXPECT_EQ(download.exit_code, 0) << download.output;
  EXPECT_EQ(download["messages_received"], 300);
  if (GetParam().protocol == "http") return;
  const Printed both = Load(load + "--method=Streamer/Echo --messages=100");
  EXPECT_EQ(both["succeeded"], 3) << both.output;
  EXPECT_EQ(both["messages_received"], 300);
  const Printed upload = Load(
      "--rate=1 --duration=1ms --method=/trpc.test.helloworld.Streamer/Upload --stream=client "
      "--messages=20000");
  EXPECT_EQ(upload["messages_sent"], 20'000) << upload.output;
  EXPECT_EQ(upload["messages_received"], 1);
}

INSTANTIATE_TEST_SUITE_P(, BenchOverWire, ::testing::ValuesIn(kWires), WireName);

// Against a made-up server, whose latency jumps at a known rate.
TEST(Sweep, FindsTheKneeFromEitherSideDespiteAHiccup) {
  const ctl::LoadPlan plan{.kinds = {{}}, .duration = 1s};
  const ctl::Goal goal{.limits = {{"p99", 0.99, 10ms}}};
  for (const uint32_t first : {100, 1'000'000}) {
    int runs = 0;
    const ctl::Sweep sweep = ctl::FindHighestRate(goal, first, [&](uint32_t rate) {
      ctl::Tally tally{.kinds = {{}}};
      const bool hiccup = ++runs == 2;
      for (int i = 0; i < 100; ++i) tally.kinds[0].latencies.Add(rate > 37'000 || hiccup ? 20ms : 1ms);
      return ctl::Outcome(plan, rate, {tally});
    });
    ASSERT_NE(sweep.Best(goal), nullptr);
    EXPECT_LE(sweep.Best(goal)->rate, 37'000U);
    EXPECT_GE(sweep.Best(goal)->rate, 37'000 / 1.05);
    EXPECT_LT(runs, 25);
  }
}

}  // namespace
}  // namespace trpc
