#include <atomic>
#include <list>
#include <thread>
#include <vector>

#include "test/trpc/rpc/fixture.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/stream.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMiB = size_t{1} << 20;

class OverloadTest : public RpcTest {
 protected:
  static std::unique_ptr<App> StartWithBudget(size_t budget, std::shared_ptr<Service> service) {
    Config config = ConfigWith({.queue_timeout = 0ms});
    config.server.memory_budget = budget;
    return StartApp(std::move(config), std::move(service));
  }
};
TRPC_ON_EVERY_MODEL(OverloadTest);

// On one connection, so that on the actor model most calls wait before they are even decoded.
TEST_P(OverloadTest, SustainedOverloadIsRefusedAsNotRunAndThenForgotten) {
  std::atomic<int> run = 0;
  const auto server = StartApp(MakeConfig(GetParam(), 1), EchoOrHold([&](auto&) {
                                 ++run;
                                 std::this_thread::sleep_for(2ms);
                               }));
  RawPeer peer(*server->address());
  uint32_t sent = 0;
  int answered = 0;
  int refused = 0;
  int refused_early = 0;
  const auto note = [&](const Frame& reply) {
    ++answered;
    refused += reply.status.not_run() ? 1 : 0;
    refused_early += reply.status.message().find("overloaded") != std::string_view::npos ? 1 : 0;
  };
  // Paced by the clock, so that it stays an overload however seldom this thread runs.
  for (const TimePoint start = Clock::now(); refused < 200 && !HasPassed(start + kPatience);) {
    while (sent < (Clock::now() - start) / 250us)
      peer.Queue({.id = ++sent, .timeout = 200ms, .method = kSayHello}, Body("hold"));
    ASSERT_TRUE(peer.Flush());
    std::this_thread::sleep_for(1ms);
    while (const std::optional<Frame> reply = peer.Receive(0ms)) note(*reply);
  }
  while (std::cmp_less(answered, sent)) note(peer.Receive().value());
  EXPECT_GE(refused, 200);
  EXPECT_EQ(refused_early, refused);
  EXPECT_LE(run + refused, answered);

  ASSERT_TRUE(peer.Send(kSayHello, Body("calm")));
  EXPECT_TRUE(IsOk(peer.Receive().value().status));
}

TEST_P(OverloadTest, BurstBehindASlowCallIsServedInFull) {
  const auto server = StartApp(MakeConfig(GetParam(), 1), Echo());
  RawPeer peer(*server->address());
  peer.Queue({.timeout = 4s, .method = kSayHello}, Body("block:450000"));
  for (uint32_t id = 1; id <= 1500; ++id) peer.Queue({.id = id, .timeout = id % 2 * 4s, .method = kSayHello}, Body(""));
  ASSERT_TRUE(peer.Flush());
  for (int i = 0; i <= 1500; ++i) ASSERT_TRUE(IsOk(peer.Receive().value().status));
}

TEST_P(OverloadTest, RequestsOfAllConnectionsTogetherKeepToTheBudget) {
  Event release;
  std::atomic<int> held = 0;
  const auto server = StartWithBudget(4 * kMiB, Handle([&](auto&, const HelloRequest& request, auto&) {
                                        if (request.msg().empty()) return Status();
                                        ++held;
                                        release.Wait();
                                        return Status();
                                      }));
  constexpr uint32_t kEach = 24;
  const std::string body = Body(std::string(kMiB / 4, 'x'));
  std::list<RawPeer> hogs;
  for (int i = 0; i < 6; ++i) {
    RawPeer& hog = hogs.emplace_back(*server->address());
    for (uint32_t id = 1; id <= kEach; ++id) hog.Queue({.id = id, .method = kSayHello}, body);
    hog.Flush(20ms);
  }
  RawPeer modest(*server->address());
  ASSERT_TRUE(modest.Send(kSayHello, Body("")));
  EXPECT_TRUE(modest.Receive());
  EXPECT_LE(held, 24) << "of 144, each a sixteenth of the budget";

  release.Set();
  std::vector<std::jthread> senders;
  for (RawPeer& hog : hogs) {
    senders.emplace_back([&hog] {
      ASSERT_TRUE(hog.Flush());
      for (uint32_t i = 0; i < kEach; ++i) ASSERT_TRUE(IsOk(hog.Receive().value().status));
    });
  }
}

TEST_P(OverloadTest, MessagesLargerThanTheBudgetAllGetThrough) {
  const auto server = StartWithBudget(kMiB, Echo());
  const std::string body = Body(std::string(2 * kMiB, 'x'));
  std::vector<std::jthread> callers(8);
  for (std::jthread& caller : callers) {
    caller = std::jthread([&] {
      RawPeer peer(*server->address());
      ASSERT_TRUE(peer.Send(kSayHello, body));
      EXPECT_EQ(peer.Receive().value().body.size(), body.size());
    });
  }
}

TEST_P(OverloadTest, PeersThatStallInAFrameOrDoNotReadAreClosedForThoseWhoWait) {
  const auto server = StartWithBudget(kMiB, Echo());
  RawPeer deaf(*server->address());
  for (uint32_t id = 1; id <= 100; ++id) deaf.Queue({.id = id, .method = kSayHello}, Body("big:8000000"));
  ASSERT_TRUE(deaf.Flush());

  Frame frame;
  frame.method = kSayHello;
  frame.body.Append(std::string(3 * kMiB, 'x'));
  Buffer bytes;
  ASSERT_TRUE(IsOk(TrpcProtocol().NewClientCodec(RawPeer::kCodecOptions)->Encode(frame, bytes)));
  std::list<RawPeer> stalled;
  for (int i = 0; i < 5; ++i) {
    stalled.emplace_back(*server->address()).QueueBytes(bytes.Sub(0, 2 * kMiB).ToString());
    stalled.back().Flush(20ms);
  }

  RawPeer honest(*server->address());
  ASSERT_TRUE(honest.Send(kSayHello, Body(std::string(2 * kMiB, 'x'))));
  EXPECT_TRUE(IsOk(honest.Receive().value().status));
  stalled.front().Flush();
  EXPECT_TRUE(stalled.front().WaitForClose());
  int replies = 0;
  while (deaf.Receive()) ++replies;
  EXPECT_LT(replies, 100);
}

TEST_P(OverloadTest, CompressedRequestsOfAllConnectionsTogetherKeepToTheBudget) {
  Event release;
  std::atomic<int> held = 0;
  const auto server = StartWithBudget(4 * kMiB, Handle([&](auto&, const HelloRequest& request, auto&) {
                                        if (request.msg().empty()) return Status();
                                        ++held;
                                        release.Wait();
                                        return Status();
                                      }));
  const auto caller = NewApp();
  std::vector<Future<Result<HelloReply>>> replies(12);
  for (auto& reply : replies) {
    const Greeter::Client client = ConnectTo<Greeter>(*caller, *server->address());
    reply = client.async().SayHello(Hello(std::string(kMiB, 'x')), {.compression = Compression::kGzip});
  }
  EXPECT_TRUE(Eventually([&] { return held >= 2; }));
  EXPECT_TRUE(ConnectTo<Greeter>(*caller, *server->address()).SayHello({}).ok());
  EXPECT_LE(held, 3) << "half the budget, and one more for the second worker";
  release.Set();
  for (auto& reply : replies) EXPECT_TRUE(IsOk(std::move(reply).Get().status()));
}

// Reads a stream, once it is let.
class SlowReader final : public Service {
 public:
  static constexpr std::string_view kPath = "/test.SlowReader/Read";

  explicit SlowReader(Event& release) : Service("test.SlowReader", {}) {
    AddServiceMethod(Method::OfRawStream(std::string(kPath), CallShape::kBidiStream,
                                         [&release](ServerContext& /*context*/, ServerStream<Buffer, Buffer>& stream) {
                                           stream.Write(Buffer("open"));
                                           release.Wait();
                                           for (Buffer message; stream.Read(message);) continue;
                                           return Status();
                                         }));
  }
};

TEST_P(OverloadTest, UnreadStreamsKeepToTheBudgetAndLeaveItWhole) {
  for (const char* protocol : {"trpc", "grpc"}) {
    SCOPED_TRACE(protocol);
    Event release;
    Config config = ConfigWith({.protocol = protocol});
    config.server.memory_budget = kMiB;
    const auto app = StartApp(std::move(config), std::make_shared<SlowReader>(release));
    const Stub stub = *app->OpenStub({.target = app->address()->ToString(), .protocol = protocol});
    const auto open = [&stub] { return stub.Open(SlowReader::kPath, CallShape::kBidiStream); };
    std::list<ClientStream<Buffer, Buffer>> streams;
    for (Buffer greeting; streams.size() < 32;) ASSERT_TRUE(streams.emplace_back(open()).Read(greeting));
    const Buffer message(std::string(16 << 10, 'x'));
    for (const auto& stream : streams) {
      for (int i = 0; i < 8; ++i) stream.Write(message);
    }
    // Only now is it certain that the server has seen enough of those 4 MiB.
    EXPECT_TRUE(Eventually([&] {
      Buffer greeting;
      const auto probe = open();
      return !probe.Read(greeting) && probe.status().not_run();
    }));
    release.Set();
    for (const auto& stream : streams) {
      const Status status = stream.Finish();
      EXPECT_TRUE(status.ok() || Is(status, StatusCode::kResourceExhausted, "short of memory")) << status;
    }

    const auto later = open();
    for (int i = 0; i < 200; ++i) ASSERT_TRUE(later.Write(message)) << later.status();
    EXPECT_TRUE(IsOk(later.Finish()));
  }
}

}  // namespace
}  // namespace trpc::test
