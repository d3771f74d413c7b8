// Long connections that exchange TLV messages: hooks, pushes, heartbeats, limits and memory.

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <any>
#include <array>
#include <atomic>
#include <deque>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <random>
#include <ranges>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "test/support/tlv_peer.h"
#include "trpc/raw_service.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/this_task.h"
#include "trpc/tlv_service.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kEcho = 1;
constexpr uint32_t kOther = 2;

// The connections that a server has opened, and how often each has closed.
class Roster {
 public:
  ServeOptions Hooks() {
    return {.on_open =
                [this](const Connection& connection) {
                  const std::lock_guard lock(mutex_);
                  opened_.push_back(connection);
                },
            .on_close =
                [this](const Connection& connection) {
                  EXPECT_TRUE(connection.closed());
                  const std::lock_guard lock(mutex_);
                  closed_.insert(connection.id());
                }};
  }

  std::vector<Connection> opened() const {
    const std::lock_guard lock(mutex_);
    return opened_;
  }
  std::multiset<uint64_t> closed() const {
    const std::lock_guard lock(mutex_);
    return closed_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<Connection> opened_;
  std::multiset<uint64_t> closed_;
};

size_t OpenDescriptors() {
  return static_cast<size_t>(std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")));
}

class ConnectionTest : public EveryModel {
 protected:
  ConnectionTest() {
    service_->On(kEcho, [](ServerContext& context, const Buffer& payload) {
      return SendTlv(context.connection(), kEcho, payload);
    });
  }

  std::unique_ptr<App> Serve(ServiceConfig entry = {}, ServeOptions options = {}) {
    if (entry.protocol == ServiceConfig().protocol) entry.protocol = "tlv";
    Config config = MakeConfig(GetParam(), std::move(entry));
    config.log.min_level = LogLevel::kCritical;
    return StartApp(std::move(config), service_, std::move(options));
  }

  static bool Echoes(TlvPeer& peer, std::string_view payload = "ping") {
    return peer.SendMessage(kEcho, payload) && peer.Next() == TlvText(kEcho, payload);
  }

  const std::shared_ptr<TlvService> service_ = std::make_shared<TlvService>("test");
  Roster roster_;
};
TRPC_ON_EVERY_MODEL(ConnectionTest);

TEST_P(ConnectionTest, EachProtocolNameHasItsFraming) {
  for (const auto& [name, framing] : {std::pair("tlv", TlvFraming::kIdLengthBigEndian),
                                      std::pair("ltv_little_endian", TlvFraming::kLengthIdLittleEndian)}) {
    const auto server = Serve({.protocol = name});
    RawPeer peer(*server->address(), TlvProtocol(framing));
    peer.Send("1", "ping");
    Frame echo;
    ASSERT_TRUE(peer.Receive(echo));
    EXPECT_TRUE(echo.method == "1" && echo.body == "ping");
  }
}

TEST_P(ConnectionTest, MessagesKeepTheirOrderByDefault) {
  service_->On(kOther, [](ServerContext& context, const Buffer& payload) {
    SleepFor(20us);
    return SendTlv(context.connection(), kOther, payload);
  });
  const auto server = Serve();
  TlvPeer peer(*server);
  for (uint32_t i = 0; i < 500; ++i) peer.QueueMessage(kEcho + i % 2, std::to_string(i));
  ASSERT_TRUE(peer.Flush());
  peer.EndOutput();
  for (uint32_t i = 0; i < 500; ++i) ASSERT_EQ(peer.Next(), TlvText(kEcho + i % 2, std::to_string(i)));
  EXPECT_TRUE(peer.WaitForClose());
}

TEST_P(ConnectionTest, HeartbeatsUnknownIdsAndFailedHandlersLeaveNoTrace) {
  service_->On(kOther, [](auto&, auto&) { return Status(StatusCode::kInternal, "failed"); });
  const auto server = Serve();
  TlvPeer peer(*server);
  for (int i = 0; i < 1000; ++i) {
    for (const uint32_t id : {kTlvHeartbeatId, uint32_t{0}, UINT32_MAX, kOther}) peer.QueueMessage(id, "x");
  }
  EXPECT_TRUE(Echoes(peer));
}

TEST_P(ConnectionTest, OnAnyGetsEveryOtherIdButTheHeartbeat) {
  service_->OnAny(
      [](ServerContext& context, uint32_t id, auto&) { return SendTlv(context.connection(), id, Buffer("any")); });
  const auto server = Serve();
  TlvPeer peer(*server);
  peer.SendMessage(kTlvHeartbeatId);
  peer.SendMessage(UINT32_MAX);
  EXPECT_EQ(peer.Next(), TlvText(UINT32_MAX, "any"));
  EXPECT_TRUE(Echoes(peer));
}

TEST_P(ConnectionTest, MessagesNeedAProtocolThatHasThem) {
  const auto app = *App::Create(MakeConfig(GetParam()));
  EXPECT_TRUE(app->Serve(service_).message().ends_with("write \"protocol: tlv\""));

  const auto server = StartApp(MakeConfig(GetParam()), std::make_shared<RawService>("raw"), roster_.Hooks());
  const RawPeer peer(*server->address());
  ASSERT_TRUE(Eventually([&] { return !roster_.opened().empty(); }));
  EXPECT_EQ(SendTlv(roster_.opened()[0], kEcho, {}).code(), StatusCode::kUnimplemented);
}

TEST_P(ConnectionTest, StubSendsMessagesAndRefusesCalls) {
  Event arrived;
  service_->On(kOther, [&](auto&, const Buffer& payload) {
    if (payload == "hello") arrived.Set();
    return Status();
  });
  const auto server = Serve();
  const Stub stub = *server->OpenStub({.target = server->address()->ToString(), .protocol = "tlv"});
  EXPECT_EQ(stub.CallRaw("1", Buffer("ping")).status().code(), StatusCode::kUnimplemented);
  EXPECT_TRUE(stub.SendRaw("1", Buffer("its echo is dropped")).ok());
  EXPECT_TRUE(stub.SendRaw("2", Buffer("hello")).ok());
  EXPECT_TRUE(arrived.WaitFor(kPatience));
}

TEST_P(ConnectionTest, HooksRunOnceAroundAllHandlersAndShareTheState) {
  constexpr int kMessages = 50;
  std::atomic<int> closes = 0;
  const auto alive = std::make_shared<int>();
  struct State {
    std::shared_ptr<int> alive;
    int messages = 0;
  };
  service_->On(kOther, [](ServerContext& context, auto&) {
    SleepFor(20us);
    ++std::any_cast<State&>(context.connection().state()).messages;
    return Status();
  });
  const auto server = Serve({}, {.on_open =
                                     [&](const Connection& connection) {
                                       SleepFor(1ms);
                                       EXPECT_FALSE(connection.state().has_value());
                                       connection.state() = State{alive};
                                     },
                                 .on_close =
                                     [&](const Connection& connection) {
                                       EXPECT_EQ(std::any_cast<State&>(connection.state()).messages, kMessages);
                                       ++closes;
                                     }});
  for (int connection = 0; connection < 10; ++connection) {
    TlvPeer peer(*server);
    for (int i = 0; i < kMessages; ++i) peer.QueueMessage(kOther, "");
    ASSERT_TRUE(peer.Flush());
  }
  EXPECT_TRUE(Eventually([&] { return closes == 10; }));
  ASSERT_TRUE(server->Stop().ok());
  EXPECT_EQ(closes, 10);
  EXPECT_EQ(alive.use_count(), 1);
}

TEST_P(ConnectionTest, OpenHookThatThrowsClosesItsConnectionUnread) {
  ServeOptions options = roster_.Hooks();
  options.on_open = [](const Connection&) { throw std::runtime_error("not welcome"); };
  const auto server = Serve({}, options);
  TlvPeer peer(*server);
  peer.SendMessage(kEcho);
  EXPECT_TRUE(peer.WaitForClose());
  ASSERT_TRUE(server->Stop().ok());
  EXPECT_EQ(roster_.closed().size(), 1U);
}

TEST_P(ConnectionTest, AnyThreadSendsAndCloseDeliversWhatWasQueued) {
  auto server = Serve({}, roster_.Hooks());
  TlvPeer peer(*server);
  ASSERT_TRUE(Echoes(peer));
  const Connection connection = roster_.opened().at(0);
  for (uint32_t id = 0; id < 100; ++id) ASSERT_TRUE(SendTlv(connection, id, Buffer("news")).ok());
  connection.Close();
  for (uint32_t id = 0; id < 100; ++id) ASSERT_EQ(peer.Next(), TlvText(id, "news"));
  EXPECT_TRUE(peer.WaitForClose());

  server.reset();
  EXPECT_EQ(roster_.closed().size(), 1U);
  EXPECT_EQ(SendTlv(connection, kEcho, {}).code(), StatusCode::kUnavailable);
  connection.Close();
}

TEST_P(ConnectionTest, BroadcastReachesEveryOpenConnection) {
  const auto server = Serve({}, roster_.Hooks());
  std::deque<TlvPeer> peers;
  for (int i = 0; i < 10; ++i) ASSERT_TRUE(Echoes(peers.emplace_back(*server)));
  peers.pop_back();
  ASSERT_TRUE(Eventually([&] { return !roster_.closed().empty(); }));
  const std::string news(100'000, 'n');
  EXPECT_EQ(BroadcastTlv(roster_.opened(), kOther, Buffer(news)), peers.size());
  for (TlvPeer& peer : peers) EXPECT_TRUE(peer.Next() == TlvText(kOther, news));
}

TEST_P(ConnectionTest, SlowReaderRefusesPushesDelaysNobodyAndLosesNoneThatItTook) {
  const auto server = Serve({.send_queue_capacity = 100'000}, roster_.Hooks());
  TlvPeer slow(*server);
  ASSERT_TRUE(Echoes(slow));
  TlvPeer quick(*server);
  const Connection connection = roster_.opened().at(0);
  const Buffer news(std::string(150'000, 'n'));
  uint32_t taken = 0;
  // Each echo gives the server time to write, so ten refusals in a row mean that the socket is full too.
  for (int refusals = 0; refusals < 10;) {
    ASSERT_LT(taken, 1000U);
    const Status status = SendTlv(connection, taken, news);
    ASSERT_TRUE(status.ok() || status.code() == StatusCode::kResourceExhausted) << status;
    taken += status.ok() ? 1 : 0;
    refusals = status.ok() ? 0 : refusals + 1;
    ASSERT_TRUE(Echoes(quick));
  }
  for (uint32_t id = 0; id < taken; ++id) ASSERT_TRUE(slow.Next() == TlvText(id, news.ToString())) << id;
  EXPECT_TRUE(Echoes(slow));
}

TEST_P(ConnectionTest, HandlersWaitForAReaderRatherThanLoseTheirAnswers) {
  constexpr uint32_t kMessages = 100;
  const Buffer answer(std::string(size_t{256} << 10, 'a'));
  service_->On(kOther, [&](ServerContext& context, auto&) {
    const Status status = SendTlv(context.connection(), kOther, answer);
    EXPECT_TRUE(status.ok()) << status;
    return Status();
  });
  const auto server = Serve({.send_queue_capacity = 100'000});
  TlvPeer peer(*server);
  for (uint32_t i = 0; i < kMessages; ++i) peer.QueueMessage(kOther, "");
  ASSERT_TRUE(peer.SendMessage(kEcho, "last"));
  for (uint32_t i = 0; i < kMessages; ++i) ASSERT_TRUE(peer.Next().starts_with(TlvText(kOther, "a")));
  EXPECT_EQ(peer.Next(), TlvText(kEcho, "last"));
}

TEST_P(ConnectionTest, MessagesOfAPeerThatLeavesWithoutItsAnswersAllRun) {
  constexpr int kMessages = 1000;
  Event left;
  std::atomic<int> handled = 0;
  service_->On(kOther, [&](ServerContext& context, const Buffer& payload) {
    left.Wait();
    ++handled;
    return SendTlv(context.connection(), kOther, payload);
  });
  const auto server = Serve({}, roster_.Hooks());
  TlvPeer peer(*server);
  for (int i = 0; i < kMessages; ++i) peer.QueueMessage(kOther, "news");
  EXPECT_TRUE(peer.Flush());
  peer.Close();
  left.Set();
  ASSERT_TRUE(Eventually([&] { return !roster_.closed().empty(); }));
  EXPECT_EQ(handled, kMessages);
}

TEST_P(ConnectionTest, PeerThatNeverReadsItsAnswersIsIdle) {
  const Buffer answer(std::string(size_t{4} << 20, 'a'));
  service_->On(kOther, [&](ServerContext& context, auto&) { return SendTlv(context.connection(), kOther, answer); });
  const auto server = Serve({.idle_time = 100ms, .send_queue_capacity = 100'000}, roster_.Hooks());
  TlvPeer peer(*server);
  for (int i = 0; i < 50; ++i) peer.QueueMessage(kOther, "");
  peer.Flush();
  EXPECT_TRUE(Eventually([&] { return !roster_.closed().empty(); }));
}

TEST_P(ConnectionTest, PushesRaceWithPeersThatDrop) {
  constexpr size_t kConnections = 100;
  const auto server = Serve({.send_queue_capacity = 100'000}, roster_.Hooks());
  const size_t descriptors = OpenDescriptors();
  {
    std::vector<std::jthread> pushers;
    pushers.reserve(8);
    for (int i = 0; i < 8; ++i) {
      pushers.emplace_back([this](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          const std::vector<Connection> opened = roster_.opened();
          for (const Connection& connection : opened | std::views::reverse | std::views::take(8)) {
            const StatusCode code = SendTlv(connection, kOther, Buffer("news")).code();
            EXPECT_TRUE(code == StatusCode::kOk || code == StatusCode::kUnavailable ||
                        code == StatusCode::kResourceExhausted);
          }
          std::this_thread::sleep_for(100us);
        }
      });
    }
    std::minstd_rand random(1);
    for (size_t i = 0; i < kConnections; ++i) {
      TlvPeer peer(*server);
      for (auto reads = 1 + random() % 10; reads > 0; --reads) ASSERT_EQ(peer.Next(), TlvText(kOther, "news"));
      if (random() % 2 == 0) peer.Reset();
    }
    EXPECT_TRUE(Eventually([&] { return roster_.closed().size() >= kConnections; }));
  }
  EXPECT_EQ(OpenDescriptors(), descriptors);
  ASSERT_TRUE(server->Stop().ok());
  const std::multiset<uint64_t> closed = roster_.closed();
  for (const Connection& connection : roster_.opened()) {
    EXPECT_EQ(closed.count(connection.id()), 1U);
    EXPECT_EQ(SendTlv(connection, kOther, {}).code(), StatusCode::kUnavailable);
  }
}

TEST_P(ConnectionTest, PeerLivesWhileItAnswersHeartbeats) {
  const auto server = Serve({.idle_time = 1s, .heartbeat_interval = 20ms});
  TlvPeer silent(*server);
  TlvPeer answering(*server);
  std::atomic<bool> silent_closed = false;
  const std::jthread listener([&] {
    for (const TimePoint end = After(kPatience); !HasPassed(end) && silent.Next() == TlvText(kTlvHeartbeatId, "");) {
    }
    EXPECT_TRUE(silent.WaitForClose());
    silent_closed = true;
  });
  for (int beats_since = 0; beats_since < 5; beats_since += silent_closed ? 1 : 0) {
    ASSERT_EQ(answering.Next(), TlvText(kTlvHeartbeatId, ""));
    ASSERT_TRUE(answering.SendMessage(kTlvHeartbeatId));
  }
}

TEST_P(ConnectionTest, ConnectionOverTheLimitIsClosedUnannounced) {
  const auto server = Serve({.max_conn_num = 2}, roster_.Hooks());
  TlvPeer first(*server);
  TlvPeer second(*server);
  ASSERT_TRUE(Echoes(first) && Echoes(second));
  EXPECT_TRUE(TlvPeer(*server).WaitForClose());
  EXPECT_EQ(roster_.opened().size(), 2U);
  first.Close();
  EXPECT_TRUE(Eventually([&] {
    TlvPeer next(*server);
    return Echoes(next);
  }));
  EXPECT_TRUE(Echoes(second));
}

TEST_P(ConnectionTest, PayloadOverTheLimitClosesAfterEarlierMessagesAreAnswered) {
  const auto server = Serve({.max_packet_size = 4096});
  TlvPeer peer(*server);
  const std::string largest(4096, 'x');
  peer.QueueMessage(kEcho, largest);
  peer.QueueBytes({"\0\0\0\1\0\0\x10\1", 8});
  ASSERT_TRUE(peer.Flush());
  EXPECT_TRUE(peer.Next() == TlvText(kEcho, largest));
  EXPECT_TRUE(peer.WaitForClose());
}

class IdleConnectionTest : public ConnectionTest {
 protected:
  static constexpr size_t kConnections = 8000;
  static constexpr size_t kWarmUp = 300;

  void SetUp() override {
    if (internal::kSanitized) GTEST_SKIP() << "sanitizers add memory of their own";
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < 2 * (kConnections + kWarmUp) + 100) GTEST_SKIP() << "the limit on open files is too low";
  }

  // Each exchanges a message of over 1 KiB, so that any buffer that stays would show.
  static void ExpectUnderOneKiBEach(const App& server, const Protocol& protocol) {
    const std::string body(3000, 'x');
    std::vector<internal::Descriptor> sockets(kWarmUp + kConnections);
    const Address address = *server.address();
    int64_t before = 0;
    for (size_t i = 0; i < sockets.size(); ++i) {
      if (i == kWarmUp) before = ResidentBytes();
      sockets[i] = internal::Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
      const linger no_time_wait{.l_onoff = 1, .l_linger = 0};
      setsockopt(sockets[i].get(), SOL_SOCKET, SO_LINGER, &no_time_wait, sizeof no_time_wait);
      ASSERT_EQ(connect(sockets[i].get(), address.data(), address.size()), 0);
      RawPeer peer(internal::Descriptor(dup(sockets[i].get())), protocol.NewClientCodec({}));
      ASSERT_TRUE(peer.Send("1", body) && peer.Receive());
    }
    // The pools take a second or two to give back what the traffic left in them.
    const auto each = [&] { return (ResidentBytes() - before) / int64_t{kConnections}; };
    EXPECT_TRUE(Eventually([&] { return each() < 1024; })) << each();
  }

  static int64_t ResidentBytes() {
    int64_t mapped = 0;
    int64_t resident = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    return resident * getpagesize();
  }
};
TRPC_ON_EVERY_MODEL(IdleConnectionTest);

TEST_P(IdleConnectionTest, CostsUnderOneKiBWithTlv) { ExpectUnderOneKiBEach(*Serve(), TlvProtocol()); }

TEST_P(IdleConnectionTest, CostsUnderOneKiBWithTrpc) {
  const auto echo = std::make_shared<RawService>("echo");
  echo->OnAny([](auto&, const Buffer& request, Buffer& reply) {
    reply = request;
    return Status();
  });
  ExpectUnderOneKiBEach(*StartApp(MakeConfig(GetParam()), echo), TrpcProtocol());
}

}  // namespace
}  // namespace trpc::test
