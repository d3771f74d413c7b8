// A server's connections: its limits, where handlers run, and what a slow one may hold up.

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <latch>
#include <map>
#include <set>
#include <thread>
#include <vector>

#include "test/trpc/rpc/fixture.h"
#include "trpc/codec/body.h"
#include "trpc/codec/wire_code.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/latch.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

bool Echoes(RawPeer& peer) {
  Frame reply;
  return peer.Send(kSayHello, Body("hi")) && peer.Receive(reply) && reply.body == Body("hi");
}

size_t ResidentBytes() {
  size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

class ServerTest : public RpcTest {};
TRPC_ON_EVERY_MODEL(ServerTest);

TEST_P(ServerTest, OneWayCallsGetNoReplyEvenWhenTheyFail) {
  const auto server = StartServer(Echo());
  RawPeer peer(*server->address());
  peer.Queue({.one_way = true, .id = 7, .method = kSayHello}, Body("hi"));
  peer.Queue({.one_way = true, .id = 8, .method = kSayHello}, Body("fail:1"));
  peer.Queue({.one_way = true, .id = 9, .method = "/no.Such/Method"}, "");
  EXPECT_TRUE(Echoes(peer));
  peer.EndOutput();
  EXPECT_TRUE(peer.WaitForClose());
}

TEST_P(ServerTest, AnswersAPeerThatHasClosedItsSide) {
  const auto server = StartServer(Echo());
  RawPeer peer(*server->address());
  ASSERT_TRUE(peer.Send(kSayHello, Body("sleep:20000")));
  peer.EndOutput();
  Frame reply;
  ASSERT_TRUE(peer.Receive(reply));
  EXPECT_EQ(reply.body.ToString(), Body("sleep:20000"));
  EXPECT_TRUE(peer.WaitForClose());
}

TEST_P(ServerTest, GarbageClosesItsConnectionAfterTheCallsBeforeIt) {
  const auto server = StartServer(Echo());
  RawPeer other(*server->address());
  RawPeer peer(*server->address());
  peer.Queue({.id = 1, .method = kSayHello}, Body("sleep:1000"));
  peer.QueueBytes("GET / HTTP/1.1\r\n\r\n");
  EXPECT_TRUE(peer.Flush() && peer.Receive());
  EXPECT_TRUE(peer.WaitForClose());
  EXPECT_TRUE(Echoes(other));
}

TEST_P(ServerTest, IdleTimeClosesSilentAndStalledPeersButSparesASlowCall) {
  const auto server = StartServer(Echo(), {.idle_time = 300ms});
  const TimePoint start = Clock::now();
  RawPeer waiting(*server->address());
  ASSERT_TRUE(waiting.Send(kSayHello, Body("sleep:700000")));
  RawPeer silent(*server->address());
  RawPeer stalled(*server->address());
  stalled.QueueBytes("\x09\x30");
  EXPECT_TRUE(stalled.Flush() && stalled.WaitForClose());
  EXPECT_TRUE(silent.WaitForClose());
  EXPECT_GE(Clock::now() - start, 300ms);
  EXPECT_TRUE(waiting.Receive());
  EXPECT_TRUE(waiting.WaitForClose());
}

TEST_P(ServerTest, MaxConnNumRefusesConnectionsUntilOneCloses) {
  const auto server = StartServer(Echo(), {.max_conn_num = 2});
  RawPeer first(*server->address());
  RawPeer second(*server->address());
  ASSERT_TRUE(Echoes(first) && Echoes(second));
  EXPECT_TRUE(RawPeer(*server->address()).WaitForClose());
  EXPECT_TRUE(Echoes(first));
  second.Close();
  EXPECT_TRUE(Eventually([&] {
    RawPeer next(*server->address());
    return Echoes(next);
  }));
}

TEST_P(ServerTest, MaxPacketSizeBoundsFramesAndWhatTheyInflateTo) {
  const Pair pair = StartPair(Echo(), {.max_packet_size = 1000});
  EXPECT_TRUE(IsOk(pair.client.SayHello(Hello(std::string(800, 'x'))).status()));
  const HelloRequest large = Hello(std::string(5000, 'x'));
  const Status inflated = pair.client.SayHello(large, {.compression = Compression::kGzip}).status();
  EXPECT_EQ(inflated.wire_code(), wire_code::kServerDecode) << inflated;
  EXPECT_TRUE(Is(pair.client.SayHello(large).status(), StatusCode::kUnavailable));
  EXPECT_EQ(Text(pair.client.SayHello(Hello("big:5000"))).size(), 5000U) << "the limit is on requests";
}

TEST_P(ServerTest, CallsThatWaitedTooLongAreNotRun) {
  std::atomic<int> run = 0;
  const auto server = StartServer(EchoOrHold([&](auto&) { ++run; }), {.queue_timeout = 300ms}, 1);
  RawPeer peer(*server->address());
  peer.Queue({.id = 1, .method = kSayHello}, Body("block:350000"));
  peer.Queue({.id = 2, .method = kSayHello}, Body("hold"));
  peer.Queue({.id = 3, .timeout = 100ms, .method = kSayHello}, Body("hold"));
  peer.Queue({.one_way = true, .id = 4, .timeout = 100ms, .method = kSayHello}, Body("hold"));
  ASSERT_TRUE(peer.Flush());
  peer.EndOutput();
  std::map<uint32_t, Status> outcomes;
  while (const std::optional<Frame> reply = peer.Receive()) outcomes[reply->id] = reply->status;
  EXPECT_EQ(outcomes.size(), 3U);
  EXPECT_TRUE(Is(outcomes[2], StatusCode::kDeadlineExceeded, "queue_timeout"));
  EXPECT_TRUE(Is(outcomes[3], StatusCode::kDeadlineExceeded, "the caller's deadline"));
  EXPECT_EQ(run, 1) << "only the one-way call, whose sender cannot be told";
}

TEST_P(ServerTest, LargeRequestsAtASlowHandlerSlowTheSender) {
  Event release;
  std::atomic<int> started = 0;
  const auto server = StartServer(Handle([&](auto&, auto&, auto&) {
                                    ++started;
                                    release.Wait();
                                    return Status();
                                  }),
                                  {.queue_timeout = 0ms});
  RawPeer peer(*server->address());
  const std::string body = Body(std::string(size_t{1} << 20, 'x'));
  uint32_t sent = 0;
  do {
    peer.Queue({.id = ++sent, .method = kSayHello}, body);
  } while (sent < 200 && peer.Flush(200ms));
  EXPECT_LT(sent, 200U);
  EXPECT_LE(started, 33);
  release.Set();
  ASSERT_TRUE(peer.Flush());
  for (uint32_t i = 0; i < sent; ++i) ASSERT_TRUE(peer.Receive()) << i;
}

TEST_P(ServerTest, CompressedRequestsCountAsWhatTheyInflateTo) {
  constexpr uint32_t kCalls = 24;
  Event release;
  std::atomic<int> started = 0;
  const auto server = StartServer(Handle([&](auto&, const HelloRequest& request, auto&) {
                                    if (request.msg().empty()) return Status();
                                    ++started;
                                    release.Wait();
                                    return Status();
                                  }),
                                  {.queue_timeout = 0ms}, 1);
  const BodyFormat format{.compression = Compression::kGzip};
  Buffer body;
  ASSERT_TRUE(IsOk(WriteBody(Hello(std::string(size_t{4} << 20, 'x')), format, body)));
  RawPeer peer(*server->address());
  for (uint32_t id = 1; id <= kCalls; ++id)
    peer.Queue({.format = format, .id = id, .method = kSayHello}, body.ToString());
  peer.Queue({.id = kCalls + 1, .method = kSayHello}, "");
  EXPECT_TRUE(peer.Flush() && peer.Receive());
  EXPECT_LE(started, 9);
  release.Set();
  for (uint32_t i = 0; i < kCalls; ++i) ASSERT_TRUE(peer.Receive()) << i;
  EXPECT_EQ(started, kCalls);
}

TEST_P(ServerTest, ClosingDeliversTheLastReplyThoughThePeerSendsMore) {
  const Buffer large(std::string(size_t{512} << 10, 'x'));
  Event closing;
  const auto server = StartServer(EchoOrHold([&](ServerContext& context) {
    context.reply_attachment() = large;
    context.connection().Close();
    closing.Set();
  }));
  RawPeer peer(*server->address());
  ASSERT_TRUE(peer.Send(kSayHello, Body("hold")) && closing.WaitFor(kPatience));
  ASSERT_TRUE(peer.Send(kSayHello, Body("unread")));
  SleepFor(50ms);  // A slow reader, so that the end of the reply waits in the server's kernel.
  Frame reply;
  ASSERT_TRUE(peer.Receive(reply));
  EXPECT_EQ(reply.attachment.size(), large.size());
}

TEST(MergeServerTest, StopReadsWhatAQuietConnectionSentBeforeIt) {
  Event blocked;
  std::latch release(1);
  std::atomic<int> handled = 0;
  const auto server = StartApp(MakeConfig(ModelKind::kMerge, 1), EchoOrHold([&](auto&) { ++handled; }));
  RawPeer peer(*server->address());
  ASSERT_TRUE(Echoes(peer));
  SleepFor(50ms);  // Long enough to count as quiet.
  Spawn(*server->runtime(), [&] {
    blocked.Set();
    release.wait();
  });
  blocked.Wait();
  peer.Queue({.one_way = true, .method = kSayHello}, Body("hold"));
  EXPECT_TRUE(peer.Flush());
  const std::stop_callback on_stop(server->stopping(), [&] { release.count_down(); });
  EXPECT_TRUE(IsOk(server->Stop()));
  EXPECT_EQ(handled, 1);
}

TEST_P(ServerTest, PeerThatDoesNotReadStopsItsOwnHandlersOnly) {
  constexpr uint32_t kCalls = 100;
  std::atomic<uint32_t> run = 0;
  const Buffer large(std::string(size_t{1} << 20, 'x'));
  const auto service = EchoOrHold([&](ServerContext& context) {
    ++run;
    context.reply_attachment() = large;
  });
  const auto server = StartServer(service, {.queue_timeout = 0ms, .send_queue_capacity = 1'000'000});
  RawPeer deaf(*server->address());
  for (uint32_t id = 1; id <= kCalls; ++id) deaf.Queue({.id = id, .method = kSayHello}, Body("hold"));
  ASSERT_TRUE(deaf.Flush() && Eventually([&] { return run > 0; }));
  RawPeer other(*server->address());
  for (int i = 0; i < 50; ++i) ASSERT_TRUE(Echoes(other));
  EXPECT_LT(run, kCalls / 2);
  for (uint32_t i = 0; i < kCalls; ++i) {
    Frame reply;
    ASSERT_TRUE(deaf.Receive(reply));
    EXPECT_EQ(reply.attachment.size(), large.size());
  }
}

TEST_P(ServerTest, MemoryReturnsAfterABurstWithConnectionsOpen) {
  if (internal::kSanitized) GTEST_SKIP() << "sanitizers hold on to freed memory";
  constexpr int kCalls = 10'000;
  Latch all_waiting(kCalls);
  const Pair pair = StartPair(EchoOrHold([&](auto&) { all_waiting.arrive_and_wait(); }), {.queue_timeout = 0ms});
  ASSERT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
  const size_t start = ResidentBytes();
  size_t peak = 0;
  RunOn(*pair.caller->runtime(), [&] {
    std::vector<Future<Result<HelloReply>>> replies;
    replies.reserve(kCalls + 4);
    // NOLINTNEXTLINE(bugprone-string-constructor): large on purpose.
    for (int i = 0; i < 4; ++i) replies.push_back(pair.client.async().SayHello(Hello(std::string(9'000'000, 'x'))));
    for (int i = 0; i < kCalls; ++i) replies.push_back(pair.client.async().SayHello(Hello("hold")));
    all_waiting.wait();
    peak = ResidentBytes();
    for (auto& reply : replies) ASSERT_TRUE(IsOk(std::move(reply).Get().status()));
  });
  ASSERT_GT(peak, start);
  // Some of what is freed stays with malloc.
  const size_t allowed = start + (peak - start) / 4;
  EXPECT_TRUE(Eventually([&] { return ResidentBytes() < allowed; })) << ResidentBytes() - allowed << " bytes over";
  EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
}

TEST(MergeServerTest, ConnectionsAreSpreadEvenlyAndStayOnTheirThread) {
  const auto service = Handle([](auto&, auto&, HelloReply& reply) {
    const pid_t thread = gettid();
    SleepFor(100us);
    reply.set_msg(gettid() == thread ? std::to_string(thread) : "moved");
    return Status();
  });
  const auto server = StartApp(MakeConfig(ModelKind::kMerge, 3), service);
  std::vector<RawPeer> peers;
  std::map<std::string, int> connections_by_thread;
  for (int i = 0; i < 12; ++i) {
    RawPeer& peer = peers.emplace_back(*server->address());
    for (int call = 0; call < 20; ++call) ASSERT_TRUE(peer.Send(kSayHello, ""));
    std::set<std::string> threads;
    for (int call = 0; call < 20; ++call) {
      Frame reply;
      ASSERT_TRUE(peer.Receive(reply));
      threads.insert(reply.body.ToString());
    }
    ASSERT_EQ(threads.size(), 1U);
    ++connections_by_thread[*threads.begin()];
  }
  EXPECT_EQ(connections_by_thread.size(), 3U);
  for (const auto& [thread, connections] : connections_by_thread) EXPECT_EQ(connections, 4);
}

// For the models on which another worker can take over from one that a handler blocks.
class BlockedHandlerTest : public RpcTest {
 protected:
  void TearDown() override { release_.count_down(); }

  std::multiset<std::string> ReceiveBodies(int count) {
    std::multiset<std::string> bodies;
    for (Frame reply; count-- > 0 && peer_.Receive(reply); reply.Clear()) bodies.insert(reply.body.ToString());
    return bodies;
  }

  Event blocked_;
  std::latch release_{1};
  const std::unique_ptr<App> server_ = StartServer(EchoOrHold([this](auto&) {
    blocked_.Set();
    release_.wait();
  }));
  RawPeer peer_{*server_->address()};
};
INSTANTIATE_TEST_SUITE_P(, BlockedHandlerTest,
                         testing::Values(ModelKind::kFiberV1, ModelKind::kFiberV2, ModelKind::kSeparate,
                                         ModelKind::kSeparateSteal),
                         testing::PrintToStringParamName());

TEST_P(BlockedHandlerTest, StrandsNeitherEarlierRepliesNorTheRestOfItsBatch) {
  std::multiset<std::string> expected;
  for (uint32_t id = 1; id <= 41; ++id) {
    const std::string body = Body(id == 21 ? "hold" : std::to_string(id));
    peer_.Queue({.id = id, .method = kSayHello}, body);
    if (id != 21) expected.insert(body);
  }
  ASSERT_TRUE(peer_.Flush());
  EXPECT_EQ(ReceiveBodies(40), expected);
}

TEST_P(BlockedHandlerTest, StrandsNeitherLaterInputNorNewConnections) {
  ASSERT_TRUE(peer_.Send(kSayHello, Body("hold")) && blocked_.WaitFor(kPatience));
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(Echoes(peer_));
  RawPeer later(*server_->address());
  EXPECT_TRUE(Echoes(later));
}

TEST_P(BlockedHandlerTest, StrandsNoTimer) {
  // On separate, a handler that has waited needs its own thread back, so it starts once the other is taken.
  if (IsFiber()) peer_.Queue({.id = 100, .method = kSayHello}, Body("sleep:20000"));
  ASSERT_TRUE(peer_.Send(kSayHello, Body("hold")) && blocked_.WaitFor(kPatience));
  ASSERT_TRUE(IsFiber() || peer_.Send(kSayHello, Body("sleep:20000")));
  EXPECT_EQ(ReceiveBodies(1), std::multiset{Body("sleep:20000")});
}

}  // namespace
}  // namespace trpc::test
