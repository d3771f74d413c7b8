// Which calls a server runs one at a time, in order, and where.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <latch>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "helloworld.trpc.pb.h"
#include "test/support/rpc.h"
#include "trpc/runtime/actor/actor_system.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/latch.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using helloworld::Greeter;
using helloworld::HelloReply;
using helloworld::HelloRequest;

constexpr std::string_view kSayHello = "/trpc.test.helloworld.Greeter/SayHello";

// What a request says: it is the sender's `number`th under `key`.
struct Ticket {
  static Ticket Of(const HelloRequest& request) {
    Ticket ticket;
    std::istringstream(request.msg()) >> ticket.key >> ticket.sender >> ticket.number;
    return ticket;
  }
  void QueueOn(RawPeer& peer) const {
    HelloRequest request;
    request.set_msg(fmt::format("{} {} {}", key, sender, number));
    peer.Queue({.id = number, .method = kSayHello}, request.SerializeAsString());
  }

  uint32_t key = 0;
  uint32_t sender = 0;
  uint32_t number = 0;
};

ServeOptions ByKey() {
  return {.key = [](const KeyedCall& call) { return Ticket::Of(*call.As<HelloRequest>()).key; }};
}

using Script = std::function<Status(ServerContext&, Ticket)>;

class Scripted final : public Greeter::Service {
 public:
  explicit Scripted(Script script) : script_(std::move(script)) {}
  Status SayHello(ServerContext& context, const HelloRequest& request, HelloReply& /*reply*/) override {
    return script_(context, Ticket::Of(request));
  }

 private:
  Script script_;
};

// Its handler returns at once, and the script runs as another task.
class AsyncScripted final : public Greeter::AsyncService {
 public:
  explicit AsyncScripted(Script script) : script_(std::move(script)) {}
  Future<Status> SayHello(ServerContext& context, const HelloRequest& request, HelloReply& /*reply*/) override {
    return Spawn([this, &context, &request] { return script_(context, Ticket::Of(request)); });
  }

 private:
  Script script_;
};

// Checks that a key's calls do not overlap, and that each sender's come in order. The counts are plain, so that
// ThreadSanitizer checks that each call sees the one before.
class Order {
 public:
  Status Pass(Ticket ticket, const std::function<void()>& meanwhile = [] { SleepFor(20us); }) {
    Key& key = keys_.at(ticket.key);
    EXPECT_EQ(key.running++, 0) << "key " << ticket.key;
    EXPECT_EQ(key.next[ticket.sender]++, ticket.number) << "key " << ticket.key;
    meanwhile();
    --key.running;
    return {};
  }

 private:
  struct Key {
    int running = 0;
    std::map<uint32_t, uint32_t> next;
  };
  std::array<Key, 64> keys_;
};

void SendTickets(RawPeer& peer, uint32_t sender, uint32_t first_key, uint32_t keys, uint32_t each) {
  for (uint32_t number = 0; number < each; ++number) {
    for (uint32_t key = first_key; key < first_key + keys; ++key) Ticket{key, sender, number}.QueueOn(peer);
  }
  ASSERT_TRUE(peer.Flush());
}

// The ids of the next `count` replies, which must be successes.
std::vector<uint32_t> ReceiveSuccesses(RawPeer& peer, size_t count) {
  std::vector<uint32_t> ids;
  for (Frame reply; ids.size() < count && peer.Receive(reply); reply.Clear()) {
    EXPECT_TRUE(reply.status.ok()) << reply.status;
    ids.push_back(reply.id);
  }
  EXPECT_EQ(ids.size(), count);
  return ids;
}

class DispatchTest : public EveryModel {
 protected:
  template <typename Service = Scripted>
  static std::unique_ptr<App> Serve(ServiceConfig entry, Script script, size_t workers = 2) {
    entry.queue_timeout = kPatience;
    return StartApp(MakeConfig(GetParam(), entry, workers), std::make_shared<Service>(std::move(script)),
                    entry.dispatch == Dispatch::kKey ? ByKey() : ServeOptions());
  }

  // Four connections pipeline calls at handlers that wait.
  template <typename Service>
  static void ExpectOrder(Dispatch dispatch) {
    constexpr uint32_t kEach = 100;
    const uint32_t keys = dispatch == Dispatch::kKey ? 5 : 1;
    Order order;
    const auto server =
        Serve<Service>({.dispatch = dispatch}, [&](auto&, Ticket ticket) { return order.Pass(ticket); });
    std::deque<RawPeer> peers;
    for (uint32_t sender = 0; sender < 4; ++sender) {
      const uint32_t first_key = dispatch == Dispatch::kConnection ? sender : 0;
      SendTickets(peers.emplace_back(*server->address()), sender, first_key, keys, kEach);
    }
    for (RawPeer& peer : peers) {
      const std::vector<uint32_t> ids = ReceiveSuccesses(peer, size_t{keys} * kEach);
      EXPECT_TRUE(keys > 1 || std::ranges::is_sorted(ids));
    }
  }

  // Key 0 is held up by `hold` until `release`, which comes once the other 63 have finished.
  static void ExpectOtherKeysGoOn(const std::function<void()>& hold, const std::function<void()>& release) {
    constexpr uint32_t kEach = 10;
    Order order;
    const auto script = [&](auto&, Ticket ticket) { return order.Pass(ticket, ticket.key == 0 ? hold : [] {}); };
    const auto server = Serve({.dispatch = Dispatch::kKey}, script, 4);
    RawPeer peer(*server->address());
    SendTickets(peer, 0, 0, 64, kEach);
    ReceiveSuccesses(peer, size_t{63} * kEach);
    release();
    EXPECT_TRUE(std::ranges::is_sorted(ReceiveSuccesses(peer, kEach)));
  }
};
TRPC_ON_EVERY_MODEL(DispatchTest);

TEST_P(DispatchTest, ConnectionKeepsOrderAcrossWaits) {
  ExpectOrder<Scripted>(Dispatch::kConnection);
  ExpectOrder<AsyncScripted>(Dispatch::kConnection);
}

TEST_P(DispatchTest, KeyKeepsOrderAcrossWaits) {
  ExpectOrder<Scripted>(Dispatch::kKey);
  ExpectOrder<AsyncScripted>(Dispatch::kKey);
}

TEST_P(DispatchTest, ServiceKeepsOrderAcrossWaits) {
  ExpectOrder<Scripted>(Dispatch::kService);
  ExpectOrder<AsyncScripted>(Dispatch::kService);
}

TEST_P(DispatchTest, ByDefaultOnlyTheActorModelSerializes) {
  if (IsActor()) {
    ExpectOrder<Scripted>(Dispatch::kAuto);
    return;
  }
  Latch both(2);
  const auto server = Serve({}, [&](auto&, Ticket) {
    both.count_down();
    EXPECT_TRUE(both.wait_for(kPatience));
    return Status();
  });
  RawPeer peer(*server->address());
  SendTickets(peer, 0, 0, 1, 2);
  ReceiveSuccesses(peer, 2);
}

TEST_P(DispatchTest, WaitingKeyHoldsUpNoOther) {
  Event go;
  ExpectOtherKeysGoOn([&] { go.Wait(); }, [&] { go.Set(); });
}

TEST_P(DispatchTest, KeyThatBlocksItsThreadHoldsUpNoOther) {
  if (IsMerge()) GTEST_SKIP() << "on merge a connection has only its own thread";
  std::latch go(1);
  ExpectOtherKeysGoOn([&] { go.wait(); }, [&] { go.count_down(); });
}

TEST_P(DispatchTest, KeyKeepsOrderWhileRepliesBackUp) {
  constexpr uint32_t kCalls = 400;
  const Buffer large(std::string(size_t{128} << 10, 'x'));
  Order order;
  const auto script = [&](ServerContext& context, Ticket ticket) {
    context.reply_attachment() = large;
    return order.Pass(ticket);
  };
  const auto server = Serve({.send_queue_capacity = 1, .dispatch = Dispatch::kKey, .dispatch_queue_length = 1}, script);
  RawPeer peer(*server->address());
  SendTickets(peer, 0, 0, 1, kCalls);
  EXPECT_TRUE(std::ranges::is_sorted(ReceiveSuccesses(peer, kCalls)));
}

TEST_P(DispatchTest, PoolSizeCapsHandlersThatWait) {
  constexpr int kPool = 3;
  for (const Dispatch dispatch : {Dispatch::kConcurrent, Dispatch::kConnection, Dispatch::kKey}) {
    std::atomic<int> running = 0;
    Event go;
    const auto server = Serve({.dispatch = dispatch, .dispatch_pool_size = kPool}, [&](auto&, Ticket) {
      EXPECT_LE(++running, kPool);
      go.Wait();
      SleepFor(100us);
      --running;
      return Status();
    });
    std::deque<RawPeer> peers;
    for (uint32_t key = 0; key < 8; ++key) SendTickets(peers.emplace_back(*server->address()), key, key, 1, 10);
    EXPECT_TRUE(Eventually([&] { return running >= kPool; }));
    go.Set();
    for (RawPeer& peer : peers) ReceiveSuccesses(peer, 10);
  }
}

TEST_P(DispatchTest, FullQueuePausesReadsAndDropsNothing) {
  constexpr uint32_t kCalls = 20;
  for (const Dispatch dispatch : {Dispatch::kConnection, Dispatch::kKey, Dispatch::kService}) {
    for (const size_t length : {size_t{2}, size_t{kCalls}}) {
      Order order;
      Event go;
      const auto server = Serve({.dispatch = dispatch, .dispatch_queue_length = length},
                                [&](auto&, Ticket ticket) { return order.Pass(ticket, [&] { go.Wait(); }); });
      RawPeer peer(*server->address());
      SendTickets(peer, 0, 0, 1, kCalls);
      // This one is refused as soon as it is read.
      peer.Send("/no.Such/Method", "");
      const bool fits = length == kCalls;
      EXPECT_EQ(peer.Receive(fits ? Duration(kPatience) : 30ms).has_value(), fits);
      go.Set();
      uint32_t succeeded = 0;
      for (Frame reply; succeeded < kCalls && peer.Receive(reply); reply.Clear())
        succeeded += reply.status.ok() ? 1 : 0;
      EXPECT_EQ(succeeded, kCalls);
    }
  }
}

TEST_P(DispatchTest, PinnedKeyStaysOnOneThread) {
  const ServiceConfig entry{.dispatch = Dispatch::kKey, .dispatch_pin_keys = true};
  if (IsFiber() || IsActor()) {
    const Status status =
        (*App::Create(MakeConfig(GetParam(), entry)))->Serve(std::make_shared<Scripted>(nullptr), ByKey());
    EXPECT_TRUE(status.message().ends_with("dispatch_pin_keys needs the separate or merge thread model")) << status;
    return;
  }
  std::array<std::set<pid_t>, 3> threads;
  const auto script = [&](auto&, Ticket ticket) {
    std::set<pid_t>& seen = threads.at(ticket.key);
    seen.insert(gettid());
    SleepFor(20us);
    seen.insert(gettid());
    return Status();
  };
  const auto server = Serve(entry, script, threads.size());
  for (uint32_t sender = 0; sender < 10; ++sender) {
    RawPeer peer(*server->address());
    SendTickets(peer, sender, 0, threads.size(), 5);
    ReceiveSuccesses(peer, threads.size() * 5);
  }
  ASSERT_TRUE(server->Stop().ok());
  std::set<pid_t> all;
  for (const std::set<pid_t>& seen : threads) {
    EXPECT_EQ(seen.size(), 1U);
    all.insert(seen.begin(), seen.end());
  }
  EXPECT_EQ(all.size(), threads.size());
}

TEST_P(DispatchTest, KeyDispatchNeedsAKeyFunction) {
  const auto app = *App::Create(MakeConfig(GetParam(), {.dispatch = Dispatch::kKey}));
  EXPECT_EQ(app->Serve(std::make_shared<Scripted>(nullptr)).code(), StatusCode::kInvalidArgument);
}

TEST_P(DispatchTest, ThrowingKeyFunctionOrHandlerFailsOnlyItsCall) {
  const auto key = [](const KeyedCall& call) -> uint64_t {
    if (Ticket::Of(*call.As<HelloRequest>()).number == 0) throw std::runtime_error("no key");
    return 0;
  };
  const auto script = [](auto&, Ticket ticket) {
    if (ticket.number == 1) throw std::runtime_error("no reply");
    return Status();
  };
  Config config = MakeConfig(GetParam());
  config.log.min_level = LogLevel::kCritical;
  const auto server = StartApp(config, std::make_shared<Scripted>(script), {.key = key});
  RawPeer peer(*server->address());
  SendTickets(peer, 0, 0, 1, 3);
  for (const StatusCode code : {StatusCode::kInternal, StatusCode::kInternal, StatusCode::kOk}) {
    Frame reply;
    ASSERT_TRUE(peer.Receive(reply));
    EXPECT_EQ(reply.status.code(), code);
  }
}

TEST_P(DispatchTest, CounterSurvivesACallBetweenItsReadAndItsWrite) {
  const auto backend = Serve({.dispatch = Dispatch::kConcurrent}, [](auto&, Ticket) { return Status(); });
  const auto client = ConnectTo<Greeter>(*backend, *backend->address());
  for (const Dispatch dispatch : {Dispatch::kKey, Dispatch::kService}) {
    int counter = 0;
    const auto server = Serve({.dispatch = dispatch}, [&](auto&, Ticket) {
      const int before = counter;
      Status status = client.SayHello({}).status();
      counter = before + 1;
      return status;
    });
    std::deque<RawPeer> peers;
    for (uint32_t sender = 0; sender < 4; ++sender)
      SendTickets(peers.emplace_back(*server->address()), sender, 0, 1, 250);
    for (RawPeer& peer : peers) ReceiveSuccesses(peer, 250);
    ASSERT_TRUE(server->Stop().ok());
    EXPECT_EQ(counter, 1000);
  }
}

TEST_P(DispatchTest, CycleOfSerialServicesTimesOutAndBothRecover) {
  std::array<std::unique_ptr<App>, 2> servers;
  std::vector<Greeter::Client> clients;
  std::atomic<bool> cycle = true;
  Event connected;
  for (size_t self = 0; self < servers.size(); ++self) {
    servers.at(self) = Serve({.dispatch = Dispatch::kService}, [&, self](ServerContext& context, Ticket) {
      connected.Wait();
      return cycle ? clients[1 - self].SayHello({}, context.Child()).status() : Status();
    });
    clients.push_back(ConnectTo<Greeter>(*servers.at(self), *servers.at(self)->address()));
  }
  connected.Set();
  EXPECT_EQ(clients[0].SayHello({}, {.timeout = 100ms}).status().code(), StatusCode::kDeadlineExceeded);
  cycle = false;
  for (const Greeter::Client& client : clients) EXPECT_TRUE(client.SayHello({}).ok());
  for (const auto& server : servers) EXPECT_TRUE(server->Stop().ok());
}

TEST_P(DispatchTest, CallsBehindAnActorsStopEachEndOnce) {
  struct Gate final : Actor {};
  constexpr uint32_t kCalls = 20;
  const std::unique_ptr<Runtime> runtime = StartRuntime();
  Event held;
  Event go;
  ActorSystem actors(*runtime, {.call_timeout = kPatience});
  const ActorRef<Gate> gate = actors.Spawn<Gate>();
  ASSERT_TRUE(gate.Send([&](Gate&) {
                    held.Set();
                    go.Wait();
                  })
                  .ok());
  held.Wait();
  const auto server =
      Serve({.dispatch = Dispatch::kConcurrent}, [&](auto&, Ticket) { return gate.Call([](Gate&) {}).Get(); });
  RawPeer before(*server->address());
  SendTickets(before, 0, 0, 1, kCalls);
  EXPECT_TRUE(Eventually([&] { return gate.mailbox_length() == kCalls; }));
  Future<Status> stopped = gate.Stop();
  RawPeer behind(*server->address());
  SendTickets(behind, 1, 0, 1, kCalls);
  EXPECT_TRUE(Eventually([&] { return gate.mailbox_length() == 2 * kCalls + 1; }));
  go.Set();

  EXPECT_TRUE(std::move(stopped).Get().ok());
  ReceiveSuccesses(before, kCalls);
  behind.EndOutput();
  std::set<uint32_t> ids;
  for (Frame reply; behind.Receive(reply); reply.Clear()) {
    EXPECT_FALSE(reply.status.ok());
    EXPECT_TRUE(ids.insert(reply.id).second);
  }
  EXPECT_EQ(ids.size(), kCalls);
}

TEST_P(DispatchTest, CallsQueuedWhenTheServerStopsEachEndOnce) {
  constexpr uint32_t kCalls = 100;
  Event started;
  Event go;
  const auto server = Serve({.dispatch = Dispatch::kService, .dispatch_queue_length = 10}, [&](auto&, Ticket) {
    started.Set();
    go.Wait();
    return Status();
  });
  const std::stop_callback release(server->stopping(), [&] { go.Set(); });
  RawPeer peer(*server->address());
  SendTickets(peer, 0, 0, 1, kCalls);
  started.Wait();
  EXPECT_TRUE(server->Stop().ok());
  std::set<uint32_t> ids;
  for (Frame reply; peer.Receive(reply); reply.Clear()) {
    EXPECT_TRUE(reply.status.ok() || reply.status.not_run()) << reply.status;
    EXPECT_TRUE(ids.insert(reply.id).second);
  }
  EXPECT_EQ(ids.size(), kCalls);
}

TEST(ActorModelInYaml, RunsAnUnchangedServiceAsOneActorOrOnePerKey) {
  const Result<Config> config = ParseConfig(
      "global: {threadmodel: {actor: [{handle_thread_num: 3}]}}\nplugins: {log: {default: [{name: default, min_level: "
      "4}]}}",
      "a.yaml");
  ASSERT_TRUE(config.ok()) << config.status();
  for (const uint32_t keys : {1, 4}) {
    Order order;
    Latch side_by_side(keys);
    const auto script = [&](auto&, Ticket ticket) {
      if (ticket.number == 0) side_by_side.arrive_and_wait();
      return order.Pass(ticket);
    };
    const auto server = StartApp(*config, std::make_shared<Scripted>(script), keys > 1 ? ByKey() : ServeOptions());
    EXPECT_EQ(server->runtime()->concurrency(), 3U);
    RawPeer peer(*server->address());
    SendTickets(peer, 0, 0, keys, 50);
    ReceiveSuccesses(peer, size_t{keys} * 50);
  }
}

}  // namespace
}  // namespace trpc::test
