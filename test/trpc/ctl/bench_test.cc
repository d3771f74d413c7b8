// Runs `trpcctl bench` as a user does, against servers in this process.

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <fstream>
#include <functional>
#include <thread>

#include "benchmarks/echo_service.h"
#include "test/support/rpc.h"
#include "trpc/app.h"
#include "trpc/codec/trpc/protocol.h"
#include "trpc/ctl/bench_histogram.h"
#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/net/address.h"
#include "trpc/tlv_service.h"

namespace trpc {
namespace {

using namespace std::chrono_literals;
using internal::Descriptor;
using internal::LatencyHistogram;

struct Outcome {
  double operator[](const std::string& key) const { return json.fields().at(key).number_value(); }
  double Latency(const std::string& key) const {
    return json.fields().at("latency_us").struct_value().fields().at(key).number_value();
  }
  int ErrorRows() const { return json.fields().at("errors").list_value().values_size(); }
  const google::protobuf::Value& FirstError(const std::string& key) const {
    return json.fields().at("errors").list_value().values(0).struct_value().fields().at(key);
  }
  bool Says(std::string_view text) const { return output.find(text) != std::string::npos; }

  int exit_code = -1;
  std::string output;
  google::protobuf::Struct json;
};

Outcome Bench(const std::string& flags) {
  Outcome outcome;
  std::FILE* const pipe = popen(("'" TRPCCTL_PROGRAM "' bench " + flags + " 2>&1").c_str(), "r");
  for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) outcome.output += static_cast<char>(byte);
  const int status = pclose(pipe);
  if (WIFEXITED(status)) outcome.exit_code = WEXITSTATUS(status);
  if (flags.ends_with("--format=json")) {
    EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(outcome.output, &outcome.json).ok()) << outcome.output;
  }
  return outcome;
}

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

  Outcome Load(const std::string& flags) const { return Bench(port_.target + " --connections=1 " + flags); }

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
           {"--conections=1", "unknown flag \"--conections\""},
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
           {"--target=127.0.0.1:70000", "--target"},
       }) {
    const Outcome outcome = Bench(closed.target + " " + flags);
    EXPECT_EQ(outcome.exit_code, 2) << flags;
    EXPECT_TRUE(outcome.Says(cause)) << outcome.output;
  }
  EXPECT_TRUE(Bench("").Says("--target is required"));
  EXPECT_TRUE(Bench("--help").Says("--in-flight=N"));
}

TEST(Bench, ClosedPortIsNamed) {
  const Port closed;
  const Outcome outcome = Bench(closed.target);
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_TRUE(outcome.Says("connect to 127.0.0.1:") && outcome.Says("refused")) << outcome.output;
}

TEST(Bench, FixedRateChargesAStallToEveryCallItHeldUp) {
  const ScriptedServer server([](int call, Frame& /*reply*/) {
    if (call == 0) std::this_thread::sleep_for(300ms);
    return Action::kReply;
  });
  const Outcome outcome = server.Load("--rate=1000 --in-flight=1 --duration=100ms --timeout=60s --format=json");
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(outcome["succeeded"], 100);
  EXPECT_GE(outcome.Latency("p50"), 200'000);
}

TEST(Bench, EveryCallDueToASilentServerTimesOutOnce) {
  const ScriptedServer server([](int /*call*/, Frame& /*reply*/) { return Action::kIgnore; });
  const Outcome outcome = server.Load("--rate=10000 --in-flight=3 --duration=100ms --timeout=30ms --format=json");
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_EQ(outcome["failed"], 1000);
  ASSERT_EQ(outcome.ErrorRows(), 1);
  EXPECT_EQ(outcome.FirstError("code").string_value(), "DEADLINE_EXCEEDED");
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
    const Outcome outcome =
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
  const Outcome outcome = server.Load("--duration=200ms --timeout=10ms --format=json");
  EXPECT_EQ(outcome["succeeded"], 0);
  EXPECT_GE(outcome["failed"], 1);
}

TEST(Bench, LosingTheLastConnectionEndsTheRunWithTheCause) {
  for (const Action action : {Action::kClose, Action::kSendGarbage}) {
    const ScriptedServer server([&](int call, Frame& /*reply*/) { return call < 5 ? Action::kReply : action; });
    const Outcome outcome = server.Load("--duration=1h --timeout=60s --format=json");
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
  const Outcome json = ScriptedServer(script).Load(flags + " --format=json");
  EXPECT_EQ(json["failed"], 200);
  EXPECT_LE(json.ErrorRows(), 65);
  EXPECT_LT(json.FirstError("first_message").string_value().size(), 300U);
  const Outcome table = ScriptedServer(script).Load(flags);
  EXPECT_TRUE(table.Says(R"(\x1b[2J)") && !table.Says("\x1b")) << table.output;
}

class BenchOnApp : public ::testing::Test {
 protected:
  struct CountingService : test::helloworld::EchoService {
    Status SayHello(ServerContext& context, const test::helloworld::HelloRequest& request,
                    test::helloworld::HelloReply& reply) override {
      ++calls;
      size = request.msg().size();
      return EchoService::SayHello(context, request, reply);
    }
    std::atomic<int> calls = 0;
    std::atomic<size_t> size = 0;
  };

  void SetUp() override {
    ASSERT_TRUE(app_->Serve(service_).ok());
    ASSERT_TRUE(app_->Start().ok());
  }
  Outcome Load(const std::string& flags) const {
    return Bench("--target=" + app_->address()->ToString() + " --timeout=60s " + flags);
  }

  const std::shared_ptr<CountingService> service_ = std::make_shared<CountingService>();
  const std::unique_ptr<App> app_ = *App::Create();
};

TEST_F(BenchOnApp, CountsExactlyTheCallsThatWereServed) {
  const Outcome outcome = Load("--connections=5 --in-flight=3 --threads=2 --duration=500ms --format=json");
  EXPECT_EQ(outcome.exit_code, 0) << outcome.output;
  EXPECT_EQ(outcome["succeeded"], service_->calls.load());
  EXPECT_EQ(service_->size, 10U);
  EXPECT_NEAR(outcome["calls_per_second"] * outcome["seconds"] / outcome["succeeded"], 1, 0.05);
  EXPECT_GT(outcome.Latency("p50"), 0);
  EXPECT_LE(outcome.Latency("p50"), outcome.Latency("p999"));
}

TEST_F(BenchOnApp, ThreadsShareAFixedRate) {
  const Outcome outcome = Load("--connections=4 --threads=3 --rate=1000 --duration=200ms");
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(service_->calls, 200);
  EXPECT_TRUE(outcome.Says("200 succeeded and 0 failed") && outcome.Says("p99.9")) << outcome.output;
}

TEST_F(BenchOnApp, SendsMoreThanTheSocketTakesAtOnce) {
  const Outcome outcome = Load("--connections=1 --payload=8000000 --rate=1000 --duration=4ms --format=json");
  EXPECT_EQ(outcome["succeeded"], 4) << outcome.output;
  EXPECT_EQ(service_->size, 8'000'000U);
}

TEST_F(BenchOnApp, ReportsErrorsByCode) {
  const std::string flags = " --connections=1 --rate=1000 --duration=10ms --format=json";
  const Outcome unknown = Load("--method=/trpc.test.helloworld.Greeter/Nope" + flags);
  EXPECT_EQ(unknown.exit_code, 1);
  ASSERT_EQ(unknown.ErrorRows(), 1);
  EXPECT_EQ(unknown.FirstError("ret").number_value(), 12);
  EXPECT_EQ(unknown.FirstError("count").number_value(), 10);

  const std::string path = ::testing::TempDir() + "bench_body_" + std::to_string(getpid());
  std::ofstream(path) << "\n\x07" << "fail:42";
  const Outcome failed = Load("--body-file='" + path + "'" + flags);
  std::remove(path.c_str());
  ASSERT_EQ(failed.ErrorRows(), 1);
  EXPECT_EQ(failed.FirstError("func_ret").number_value(), 42);
}

}  // namespace
}  // namespace trpc
