// Our gRPC server and client, each against a peer that says exactly the frames of a test.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <semaphore>
#include <string>
#include <thread>
#include <vector>

#include "test/trpc/grpc/fixture.h"
#include "test/trpc/grpc/http2_peer.h"

namespace trpc::test::http2 {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::string Ask(uint32_t id, const std::string& text = "hi", const Headers& more = {}) {
  return Request(id, kSayHello, Body(text), more);
}

testing::AssertionResult Echoes(Peer& peer, uint32_t id, const Headers& more = {}) {
  peer.Send(Ask(id, "hi", more));
  Heard& reply = peer.Await(id);
  if (reply.data == Message(Body("hi")) && reply.headers["grpc-status"] == "0") return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(reply.headers) << testing::PrintToString(reply.reset);
}

TEST(GrpcServer, AnswersAMalformedRequestWithItsCauseAndGoesOn) {
  struct Case {
    Headers headers;
    std::string data;
    std::string status;
    std::string cause;
  };
  const std::string good = Message(Body("hi"));
  const std::vector<Case> cases = {
      {{{"grpc-timeout", "5 days"}}, good, "13", "grpc-timeout"},
      {{{"grpc-timeout", "0n"}}, good, "4", "deadline"},
      {{{"grpc-encoding", "br"}}, good, "12", "identity,deflate,gzip"},
      {{{"key-bin", "*"}}, good, "3", "not base64"},
      {{{"grpc-encoding", "gzip"}}, Message("not gzip", 1), "3", ""},
      {{}, Message("", 1), "13", "names no compression"},
      {{}, Message("", 2), "13", "neither 0 nor 1"},
      {{}, "", "13", "no message"},
      {{}, good + good, "13", "more than one"},
      {{}, good.substr(0, 7), "13", "inside a message"},
      {{}, Number(0, 1) + Number(UINT32_MAX), "8", "max_packet_size"},
  };
  const GrpcPair pair(Echo());
  Peer peer(pair.address());
  uint32_t id = 1;
  for (const Case& bad : cases) {
    SCOPED_TRACE(bad.cause);
    peer.Send(HeaderFrames(id, RequestBlock(kSayHello, bad.headers)) + Data(id, bad.data, kEndStream));
    EXPECT_EQ(peer.Await(id).headers["grpc-status"], bad.status);
    EXPECT_THAT(peer.Await(id).headers["grpc-message"], HasSubstr(bad.cause));
    id += 2;
  }
  peer.Send(HeaderFrames(101, Block({{":method", "GET"}, {":scheme", "http"}, {":path", "/"}, {":authority", "a"}}),
                         kEndStream));
  EXPECT_EQ(peer.Await(101).headers[":status"], "415");
  // The client of a stream may wait to hear from the server first.
  peer.Send(HeaderFrames(103, RequestBlock("/no.Such/Method")));
  EXPECT_EQ(peer.Await(103).headers["grpc-status"], "12");
  peer.Send(Ask(105, "hi", {{"key", "a\r\nx-injected: 1"}}) + Ask(107, "hi", {{"content-length", "1"}}));
  EXPECT_EQ(peer.Await(105).reset, NGHTTP2_PROTOCOL_ERROR);
  EXPECT_EQ(peer.Await(107).reset, NGHTTP2_PROTOCOL_ERROR);
  EXPECT_TRUE(Echoes(peer, 109));
}

TEST(GrpcServer, ResetsAStreamWithOver32KiBOfHeadersAndGoesOn) {
  const GrpcPair pair(Echo());
  Peer peer(pair.address());
  EXPECT_TRUE(Echoes(peer, 1, {{"key", std::string(32'000, 'x')}}));
  peer.Send(Ask(3, "hi", {{"key", std::string(33'000, 'x')}}));
  EXPECT_EQ(peer.Await(3).reset, NGHTTP2_ENHANCE_YOUR_CALM);
  // Each byte repeats the table's newest entry, for 40 MB in all.
  const std::string repeats = Literal("key", std::string(4'000, 'x'), /*remember=*/true) + std::string(10'000, '\xbe');
  peer.Send(HeaderFrames(5, RequestBlock(kSayHello) + repeats, kEndStream));
  EXPECT_EQ(peer.Await(5).reset, NGHTTP2_ENHANCE_YOUR_CALM);
  EXPECT_TRUE(Echoes(peer, 7));
}

TEST(GrpcServer, ClosesAConnectionThatFloodsItAndServesOthers) {
  const std::string request = RequestBlock(kSayHello);
  const std::map<std::string, std::function<std::string(uint32_t)>> floods = {
      {"pings", [](uint32_t) { return Frame(NGHTTP2_PING, 0, 0, "12345678"); }},
      {"settings", [](uint32_t) { return Frame(NGHTTP2_SETTINGS, 0, 0); }},
      {"resets", [&](uint32_t id) { return HeaderFrames(id, request) + Reset(id, NGHTTP2_CANCEL); }},
      {"windows", [](uint32_t) { return Frame(NGHTTP2_WINDOW_UPDATE, 0, 0, Number(1)); }},
      {"priorities", [](uint32_t id) { return Frame(NGHTTP2_PRIORITY, 0, id, Number(0, 5)); }},
      {"empty data", [&](uint32_t id) { return id == 1 ? HeaderFrames(1, request) : Data(1, ""); }},
      {"endless headers", [](uint32_t id) { return Frame(id == 1 ? NGHTTP2_HEADERS : NGHTTP2_CONTINUATION, 0, 1); }},
  };
  const GrpcPair pair(Echo());
  for (const auto& [name, frames] : floods) {
    SCOPED_TRACE(name);
    std::string bytes;
    for (uint32_t id = 1; id < 12'000; id += 2) bytes += frames(id);
    Peer peer(pair.address());
    peer.Send(bytes);
    ASSERT_TRUE(peer.AwaitClose());
    ASSERT_EQ(peer.goaways.size(), 1);
    EXPECT_EQ(peer.goaways[0].code, NGHTTP2_ENHANCE_YOUR_CALM);
    EXPECT_EQ(Text(pair.client().SayHello(Hello(name))), name);
  }
}

TEST(GrpcServer, PingsAndResetsBetweenRealCallsAreNoFlood) {
  const GrpcPair pair(Echo(), {.max_stream_num = 64});
  Peer peer(pair.address());
  peer.Send(Frame(NGHTTP2_WINDOW_UPDATE, 0, 0, Number(1 << 20)));
  for (uint32_t id = 1; id < 8'000;) {
    std::string bytes;
    for (int call = 0; call < 20; ++call, id += 4) {
      bytes += Ask(id) + Reset(id, NGHTTP2_CANCEL) + Frame(NGHTTP2_PING, 0, 0, "12345678") + Ask(id + 2);
    }
    peer.Send(bytes);
    ASSERT_EQ(peer.Await(id - 2).headers["grpc-status"], "0");
  }
}

TEST(GrpcServer, RefusesStreamsPastItsLimit) {
  const GrpcPair pair(std::make_shared<Shapes>(), {.max_stream_num = 2});
  Peer peer(pair.address());
  const std::string open = RequestBlock(Shapes::kEcho);
  peer.Send(HeaderFrames(1, open) + HeaderFrames(3, open) + HeaderFrames(5, open));
  EXPECT_EQ(peer.Await(5).reset, NGHTTP2_REFUSED_STREAM);
  peer.Send(Data(1, "", kEndStream));
  EXPECT_EQ(peer.Await(1).headers["grpc-status"], "0");
  EXPECT_TRUE(Echoes(peer, 7));
}

TEST(GrpcServer, LargeMessagesTakeTurnsPast32MiB) {
  constexpr int64_t kSize = 9'000'000;
  const GrpcPair pair(Echo());
  Peer peer(pair.address());
  for (const uint32_t id : {1, 3, 5, 7}) {
    peer.Send(HeaderFrames(id, RequestBlock(kSayHello)) + Data(id, Number(0, 1) + Number(kSize)));
  }
  ASSERT_TRUE(peer.ReadUntil([&] { return peer.streams[5].window > kSize; }));
  EXPECT_TRUE(Echoes(peer, 9));
  EXPECT_EQ(peer.streams[7].window, kFirstWindow);
  peer.Send(Reset(1, NGHTTP2_CANCEL));
  EXPECT_TRUE(peer.ReadUntil([&] { return peer.streams[7].window > kSize; }));
}

TEST(GrpcServer, HalfSentMessagesPastTheBudgetAreRefusedAndTheOldestFinish) {
  constexpr size_t kBudget = 1 << 20;
  constexpr size_t kLargest = 256 << 10;
  constexpr uint32_t kCalls = 100;
  const std::string message = Message(Body(std::string(3 * kLargestFrame, 'x')));
  for (const std::string_view path : {kSayHello, Shapes::kCount}) {
    SCOPED_TRACE(path);
    Config config = MakeConfig(ModelKind::kMerge, {.max_packet_size = kLargest});
    config.server.memory_budget = kBudget;
    // The replies are short, since this peer grants no window.
    const auto brief = Handle([](auto&, const HelloRequest& request, HelloReply& reply) {
      reply.set_msg(request.msg().substr(0, 2));
      return Status();
    });
    const auto server = StartApp(std::move(config), path == kSayHello ? brief : std::make_shared<Shapes>());
    Peer peer(*server->address());
    for (uint32_t id = 1; id < 2 * kCalls; id += 2) peer.Send(HeaderFrames(id, RequestBlock(path)));
    ASSERT_TRUE(peer.Sync());
    for (uint32_t id = 1; id < 2 * kCalls; id += 2) {
      for (const size_t part : {0, 1, 2}) peer.Send(Data(id, message.substr(part * kLargestFrame, kLargestFrame)));
      ASSERT_TRUE(peer.Sync());
    }
    ASSERT_TRUE(peer.Sync());
    size_t finished = 0;
    for (uint32_t id = 1; id < 2 * kCalls; id += 2) {
      if (!peer.streams[id].ended) peer.Send(Data(id, message.substr(3 * kLargestFrame), kEndStream));
      auto& headers = peer.Await(id).headers;
      if (headers["grpc-status"] == "0") {
        ++finished;
        continue;
      }
      ASSERT_EQ(headers["grpc-status"], "8");
      EXPECT_THAT(headers["grpc-message"], HasSubstr("short of memory"));
      EXPECT_EQ(headers.contains("trpc-not-run"), path == kSayHello);
    }
    EXPECT_EQ(peer.streams[1].headers["grpc-status"], "0");
    EXPECT_LE(finished * message.size(), kBudget + 2 * kLargest);
    EXPECT_TRUE(Echoes(peer, 2 * kCalls + 1));
  }
}

// Seven times one value, which the first request puts in the peer's table. That is a few bytes for each later one.
constexpr size_t kInflatedSize = 28'000;
std::string InflatingHeaders(uint32_t id) {
  const std::string first = id == 1 ? Literal("key", std::string(kInflatedSize / 7, 'x'), /*remember=*/true) : "\xbe";
  return HeaderFrames(id, RequestBlock(kSayHello) + first + std::string(6, '\xbe'));
}

TEST(GrpcServer, HeadersThatWaitForTheirMessagesKeepToTheBudget) {
  constexpr size_t kBudget = 1 << 20;
  constexpr uint32_t kCalls = 300;
  Config config = MakeConfig(ModelKind::kMerge);
  config.server.memory_budget = kBudget;
  const auto server = StartApp(std::move(config), Echo());
  Peer peer(*server->address());
  std::string headers;
  for (uint32_t id = 1; id < 2 * kCalls; id += 2) headers += InflatingHeaders(id);
  peer.Send(headers);
  ASSERT_TRUE(peer.Sync() && peer.Sync());
  size_t finished = 0;
  for (uint32_t id = 1; id < 2 * kCalls; id += 2) {
    if (!peer.streams[id].ended) peer.Send(Data(id, Message(Body("hi")), kEndStream));
    auto& reply = peer.Await(id).headers;
    if (reply["grpc-status"] == "0") {
      ++finished;
      continue;
    }
    ASSERT_THAT(reply["grpc-message"], HasSubstr("short of memory"));
    EXPECT_EQ(reply["trpc-not-run"], "1");
  }
  EXPECT_EQ(peer.streams[1].headers["grpc-status"], "0");
  EXPECT_LE(finished * kInflatedSize, kBudget);
}

TEST(GrpcServer, MetadataOfRunningCallsKeepsToTheBudget) {
  constexpr size_t kBudget = 1 << 20;
  std::counting_semaphore<> started(0);
  Latch release(1);
  Config config = MakeConfig(ModelKind::kMerge);
  config.server.memory_budget = kBudget;
  const auto server = StartApp(std::move(config), EchoOrHold([&](auto&) {
                                 started.release();
                                 release.wait();
                               }));
  Peer peer(*server->address());
  uint32_t sent = 0;
  do {
    const uint32_t id = 2 * sent++ + 1;
    peer.Send(InflatingHeaders(id) + Data(id, Message(Body("hold")), kEndStream));
  } while (sent < 100 && started.try_acquire_for(200ms));
  EXPECT_LE(sent * kInflatedSize, kBudget);
  release.count_down();
  for (uint32_t id = 1; id < 2 * sent; id += 2) EXPECT_EQ(peer.Await(id).headers["grpc-status"], "0");
}

TEST(GrpcServer, JoinedValuesCountTheirKeyEachTime) {
  const GrpcPair pair(Echo());
  Peer peer(pair.address());
  const std::string key = std::string(10'000, 'k') + "-bin";
  EXPECT_TRUE(Echoes(peer, 1, {{key, "AA,AA,AA"}}));
  peer.Send(Ask(3, "hi", {{key, "AA,AA,AA,AA"}}));
  EXPECT_THAT(peer.Await(3).headers["grpc-message"], HasSubstr("metadata is over the limit"));
}

TEST(GrpcServer, ParallelUploadsOnManyConnectionsAllFinishByRetryingUnderASmallBudget) {
  Config config = MakeConfig(ModelKind::kMerge, {.max_packet_size = 1 << 20});
  config.server.memory_budget = 1 << 20;
  const auto server = StartApp(std::move(config), Handle([](auto&, auto&, auto&) { return Status(); }));
  const auto caller = *App::Create(MakeConfig(ModelKind::kMerge));
  const HelloRequest request = Hello(std::string(600'000, 'x'));
  std::vector<std::jthread> uploaders;
  for (int connection = 0; connection < 6; ++connection) {
    const auto client = ConnectTo<Greeter>(*caller, *server->address(), {.protocol = "grpc", .timeout = kPatience});
    for (int upload = 0; upload < 6; ++upload) {
      uploaders.emplace_back([client, &request] {
        Status status;
        EXPECT_TRUE(Eventually([&] { return !(status = client.SayHello(request).status()).not_run(); }));
        EXPECT_TRUE(IsOk(status));
      });
    }
  }
}

TEST(GrpcServer, ServesAPeerWithNoHeaderTable) {
  const GrpcPair pair(Echo());
  Peer peer(pair.address(), Setting(NGHTTP2_SETTINGS_HEADER_TABLE_SIZE, 0));
  peer.ForbidHeaderTable();
  for (const uint32_t id : {1, 3, 5}) EXPECT_TRUE(Echoes(peer, id));
}

TEST(GrpcServer, InterleavedUploadsFinishAroundCancelledOnesAndReturnTheWindow) {
  constexpr uint32_t kUploads = 100;
  constexpr int kRounds = 64;
  const GrpcPair pair(std::make_shared<Shapes>());
  Peer peer(pair.address());
  ASSERT_TRUE(peer.Sync() && peer.Sync());
  const int64_t whole = peer.streams[0].window;
  const auto cancelled = [](uint32_t id) { return id % 3 == 0; };
  for (uint32_t id = 1; id < 2 * kUploads; id += 2) peer.Send(HeaderFrames(id, RequestBlock(Shapes::kCount)));
  // Each message takes four frames, so that the cancellations fall inside one.
  const std::string message = Message(std::string(4 * kLargestFrame - 5, 'x'));
  int64_t sent = 0;
  for (int round = 0; round < kRounds; ++round) {
    for (uint32_t id = 1; id < 2 * kUploads; id += 2) {
      if (cancelled(id) && round == 18) peer.Send(Reset(id, NGHTTP2_CANCEL));
      // Three frames follow the reset, as if they had been on their way.
      if (cancelled(id) && round > 20) continue;
      sent += kLargestFrame;
      const auto needed = static_cast<int64_t>((round + 1) * kLargestFrame);
      ASSERT_TRUE(peer.ReadUntil([&] {
        return peer.streams[0].window >= sent && (peer.streams[id].window >= needed || (cancelled(id) && round >= 18));
      }));
      peer.Send(Data(id, std::string_view(message).substr(round % 4 * kLargestFrame, kLargestFrame),
                     round + 1 == kRounds ? kEndStream : 0));
    }
  }
  for (uint32_t id = 1; id < 2 * kUploads; id += 2) {
    if (cancelled(id)) continue;
    EXPECT_EQ(peer.Await(id).data, Message(std::to_string(kRounds / 4 * (message.size() - 5))));
  }
  ASSERT_TRUE(peer.Sync());
  // The window comes back in steps of half of it, so the cancelled streams' bytes show in where the last step fell.
  ASSERT_GT(sent, whole);
  EXPECT_EQ(sent - (peer.streams[0].window - whole), sent % (whole / 2));
}

TEST(GrpcServer, HandlerIsCancelledHoweverItsClientLeaves) {
  const std::vector<std::function<void(Peer&)>> ways = {
      [](Peer& peer) { peer.Send(Reset(1, NGHTTP2_NO_ERROR)); },
      [](Peer& peer) { peer.Send(Data(0, "no stream has this id")); },
      [](Peer& peer) {
        // With nothing unread, so that it is no TCP reset.
        EXPECT_TRUE(peer.Sync());
        peer.Close();
      },
  };
  for (const auto& leave : ways) {
    Holder holder;
    const GrpcPair pair(holder.service());
    Peer peer(pair.address());
    peer.Send(Ask(1, "hold"));
    ASSERT_TRUE(holder.started.wait_for(kPatience));
    leave(peer);
    EXPECT_TRUE(holder.cancelled.wait_for(kPatience));
  }
}

// Answers two pings and then no more, and says how many had come when the connection was closed. With fewer than three,
// this thread was too late with an answer, as it can be on a busy machine; a longer interval is then tried.
int PingsUntilDropped(Peer& peer) {
  std::ignore = peer.ReadUntil([&] { return peer.pings == 2; });
  peer.answers_pings = false;
  EXPECT_TRUE(peer.AwaitClose());
  return peer.pings;
}

TEST(GrpcServer, HeartbeatDropsAClientThatDoesNotAnswer) {
  int pings = 0;
  for (auto interval = 200ms; pings < 3 && interval < 5s; interval *= 4) {
    Holder holder;
    const GrpcPair pair(holder.service(), {.heartbeat_interval = interval});
    Peer peer(pair.address());
    peer.Send(Ask(1, "hold"));
    pings = PingsUntilDropped(peer);
    EXPECT_TRUE(pings < 3 || holder.cancelled.wait_for(kPatience));
  }
  EXPECT_EQ(pings, 3);
}

TEST(GrpcServer, StalledRequestIsSentAwayAtIdleTime) {
  const GrpcPair pair(Echo(), {.idle_time = 100ms});
  Peer peer(pair.address());
  peer.Send(HeaderFrames(1, RequestBlock(kSayHello)) + Data(1, Message(Body("hi")).substr(0, 7)));
  EXPECT_TRUE(peer.AwaitClose());
  ASSERT_FALSE(peer.goaways.empty());
  EXPECT_EQ(peer.goaways.back().code, NGHTTP2_NO_ERROR);
}

TEST(GrpcServer, StoppingWarnsRefusesWhatCrossedAndNamesTheLastStream) {
  const GrpcPair pair(std::make_shared<Shapes>());
  Peer peer(pair.address());
  peer.Send(HeaderFrames(1, RequestBlock(Shapes::kEcho)) + Data(1, Message("a")));
  ASSERT_TRUE(peer.ReadUntil([&] { return !peer.streams[1].data.empty(); }));
  const std::jthread stopper([&] { EXPECT_TRUE(IsOk(pair.server->Stop())); });
  ASSERT_TRUE(peer.ReadUntil([&] { return !peer.goaways.empty(); }));
  EXPECT_EQ(peer.goaways[0].last_id, INT32_MAX);
  peer.Send(Ask(3));
  EXPECT_EQ(peer.Await(3).reset, NGHTTP2_REFUSED_STREAM);
  ASSERT_TRUE(peer.ReadUntil([&] { return peer.goaways.size() == 2; }));
  EXPECT_EQ(peer.goaways[1].last_id, 3);
  peer.Send(Data(1, Message("b"), kEndStream));
  EXPECT_EQ(peer.Await(1).data, Message("a") + Message("b"));
  EXPECT_TRUE(peer.AwaitClose());
  peer.Close();
}

// The test plays the server.
class GrpcClient : public testing::Test {
 protected:
  Greeter::Client Connect(ClientConfig config = {}) {
    config.target = internal::LocalAddress(listener_).ToString();
    config.protocol = "grpc";
    config.timeout = kPatience;
    stub_ = *app_->OpenStub(std::move(config));
    return Greeter::Client(stub_);
  }
  Peer Accept(std::string_view settings = {}) const {
    pollfd watched{.fd = listener_.get(), .events = POLLIN, .revents = 0};
    poll(&watched, 1, static_cast<int>(std::chrono::milliseconds(kPatience).count()));
    return Peer::Accept(listener_, settings);
  }

  static std::string Head(uint32_t id) {
    return HeaderFrames(id, Block({{":status", "200"}, {"content-type", "application/grpc"}}));
  }
  static std::string Tail(uint32_t id, const Headers& trailers = {{"grpc-status", "0"}}) {
    return HeaderFrames(id, Block(trailers), kEndStream);
  }
  static void Echo(Peer& peer, uint32_t id) { peer.Send(Head(id) + Data(id, peer.Await(id).data) + Tail(id)); }

  const internal::Descriptor listener_ = *internal::Listen(*Address::FromIp("127.0.0.1", 0));
  const std::unique_ptr<App> app_ = *App::Create(MakeConfig(ModelKind::kMerge, 1));
  Stub stub_{std::shared_ptr<internal::Cluster>()};
};

TEST_F(GrpcClient, EveryBrokenReplyEndsInAFittingStatus) {
  struct Case {
    std::function<std::string(uint32_t)> reply;
    StatusCode code;
    std::string cause;
  };
  const std::string body = Message(Body("hi"));
  using enum StatusCode;
  const std::vector<Case> cases = {
      {[](uint32_t id) { return Reset(id, NGHTTP2_NO_ERROR); }, kInternal, "NO_ERROR"},
      {[&](uint32_t id) { return Head(id) + Data(id, body) + Reset(id, NGHTTP2_NO_ERROR); }, kInternal, "NO_ERROR"},
      {[](uint32_t id) { return Reset(id, NGHTTP2_CANCEL); }, kCancelled, "CANCEL"},
      {[](uint32_t id) { return Tail(id, {{":status", "503"}}); }, kUnavailable, "HTTP status 503"},
      {[](uint32_t id) { return Tail(id, {{":status", "200"}, {"content-type", "text/html"}}); }, kUnknown,
       "text/html"},
      {[&](uint32_t id) { return Head(id) + Data(id, body, kEndStream); }, kInternal, "without a grpc-status"},
      {[&](uint32_t id) { return Head(id) + Data(id, body.substr(0, 7)) + Tail(id); }, kInternal, "inside a message"},
      {[](uint32_t id) { return Head(id) + Tail(id, {{"grpc-status", "99"}, {"grpc-message", "a%20%"}}); }, kUnknown,
       "a %"},
      {[](uint32_t id) { return Head(id) + Tail(id, {{"key", std::string(33'000, 'x')}}); }, kResourceExhausted,
       "32768"},
  };
  const Greeter::Client client = Connect();
  auto first = client.async().SayHello(Hello("hi"));
  Peer peer = Accept(Setting(NGHTTP2_SETTINGS_HEADER_TABLE_SIZE, 0));
  Echo(peer, 1);
  ASSERT_EQ(Text(std::move(first).Get()), "hi");
  peer.ForbidHeaderTable();
  uint32_t id = 3;
  for (const Case& bad : cases) {
    auto call = client.async().SayHello({});
    peer.Await(id);
    peer.Send(bad.reply(id));
    EXPECT_TRUE(Is(std::move(call).Get().status(), bad.code, bad.cause));

    const auto stream = stub_.Open(kSayHello, CallShape::kBidiStream);
    stream.CloseWrites();
    peer.Await(id + 2);
    peer.Send(bad.reply(id + 2));
    EXPECT_TRUE(Is(stream.Finish(), bad.code, bad.cause));
    id += 4;
  }
}

TEST_F(GrpcClient, GoAwayLetsTakenCallsFinishAndMovesOthersToANewConnection) {
  const Greeter::Client client = Connect();
  auto taken = client.async().SayHello(Hello("taken"));
  Peer old = Accept();
  old.Await(1);
  old.Send(Frame(NGHTTP2_GOAWAY, 0, 0, Number(1) + Number(NGHTTP2_NO_ERROR)));
  ASSERT_TRUE(old.Sync());
  auto later = client.async().SayHello(Hello("later"));
  Peer fresh = Accept();
  Echo(fresh, 1);
  EXPECT_EQ(Text(std::move(later).Get()), "later");
  Echo(old, 1);
  EXPECT_EQ(Text(std::move(taken).Get()), "taken");
}

TEST_F(GrpcClient, HeartbeatFailsTheCallsOfAServerThatDoesNotAnswer) {
  int pings = 0;
  for (auto interval = 200ms; pings < 3 && interval < 5s; interval *= 4) {
    auto call = Connect({.heartbeat_interval = interval}).async().SayHello({});
    Peer peer = Accept();
    pings = PingsUntilDropped(peer);
    EXPECT_TRUE(Is(std::move(call).Get().status(), StatusCode::kUnavailable, "heartbeat_interval"));
  }
  EXPECT_EQ(pings, 3);
}

TEST_F(GrpcClient, DropsAServerThatFloodsIt) {
  const Greeter::Client client = Connect();
  auto call = client.async().SayHello({});
  Peer peer = Accept();
  std::string pings;
  for (int count = 0; count < 6'000; ++count) pings += Frame(NGHTTP2_PING, 0, 0, "12345678");
  peer.Send(pings);
  EXPECT_TRUE(Is(std::move(call).Get().status(), StatusCode::kResourceExhausted, "lood"));
}

}  // namespace
}  // namespace trpc::test::http2
