// Finding endpoints, choosing among them, and the kinds of connection to them.

#include <algorithm>
#include <filesystem>

#include "test/trpc/fleet/fixture.h"
#include "trpc/codec/wire_code.h"
#include "trpc/naming/host_resolvers.h"
#include "trpc/naming/registry.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/latch.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test {

TRPC_ON_EVERY_MODEL(FleetTest);

namespace {

using namespace std::chrono_literals;

// A registry and a resolver in one, for one service and one client.
class Directory final : public Registry, public Resolver {
 public:
  Status CheckTarget(std::string_view /*target*/) const override { return {}; }
  Result<std::unique_ptr<Subscription>> Watch(ResolveRequest request) const override {
    update = std::move(request.update);
    closed = request.closed;
    update(endpoints_);
    return std::make_unique<Subscription>();
  }

  Result<std::unique_ptr<Registration>> Register(App& /*app*/, const ServiceInstance& instance) const override {
    struct Listed final : Registration {
      Listed(const Directory& directory, Address address) : directory(directory), address(std::move(address)) {}
      Status Withdraw(TimePoint /*deadline*/) override {
        std::erase(directory.endpoints_, Endpoint{address});
        directory.update(directory.endpoints_);
        directory.on_withdraw(address);
        return {};
      }
      const Directory& directory;
      const Address address;
    };
    names.push_back(instance.name);
    endpoints_.push_back({instance.address});
    update(endpoints_);
    return std::unique_ptr<Registration>(std::make_unique<Listed>(*this, instance.address));
  }

  mutable std::function<void(std::vector<Endpoint>)> update = [](const auto&) {};
  mutable std::stop_token closed;
  mutable std::vector<std::string> names;
  std::function<void(const Address&)> on_withdraw = [](const Address&) {};

 private:
  mutable std::vector<Endpoint> endpoints_;
};

std::unique_ptr<App> AppWith(Config config, const std::string& name, std::shared_ptr<const Resolver> resolver) {
  config.plugins.AddResolver(name, std::move(resolver));
  return *App::Create(std::move(config));
}

// Counts a server's connections.
struct Census {
  ServeOptions hooks() {
    return {.on_open = [this](const Connection&) { ++opened; }, .on_close = [this](const Connection&) { ++closed; }};
  }
  int open() const { return opened - closed; }

  std::atomic<int> opened = 0;
  std::atomic<int> closed = 0;
};

TEST_P(FleetTest, TrafficFollowsADnsNameAndKeepsItsLastGoodList) {
  const auto a = StartServer(Named("a"));
  const auto b = StartServer(Named("b"));
  const auto c = StartServer(Named("c"));
  struct Zone {
    std::mutex mutex;
    std::vector<Address> addresses;
    std::atomic<int> lookups = 0;
  };
  const auto zone = std::make_shared<Zone>();
  const auto lookup = [zone](std::string_view name) -> Result<std::vector<Address>> {
    EXPECT_EQ(Executor::Current(), nullptr);
    const std::lock_guard lock(zone->mutex);
    ++zone->lookups;
    if (name != "greeter.test:80" || zone->addresses.empty()) return Status(StatusCode::kUnavailable, "no such name");
    return zone->addresses;
  };
  Config config = MakeConfig(GetParam());
  config.domain_refresh_interval = 1ms;
  app_ = AppWith(std::move(config), "domain", std::make_shared<DomainResolver>(lookup));
  const ClientConfig entry{
      .target = "greeter.test:80", .selector_name = "domain", .load_balance = LoadBalance::kRoundRobin};
  EXPECT_TRUE(Is(app_->Connect<Greeter>(entry).status(), StatusCode::kUnavailable, "no such name"));

  zone->addresses = {*a->address()};
  const Greeter::Client client = Connect({}, entry);
  const auto answer = [&zone](std::vector<Address> addresses) {
    std::unique_lock lock(zone->mutex);
    zone->addresses = std::move(addresses);
    const int goal = zone->lookups + 2;
    lock.unlock();
    EXPECT_TRUE(Eventually([&] { return zone->lookups >= goal; }));
  };
  EXPECT_EQ(CountReplies(client, 4), (Counts{{"a", 4}}));
  answer({*b->address()});
  EXPECT_EQ(CountReplies(client, 4), (Counts{{"b", 4}}));
  answer({*b->address(), *c->address()});
  EXPECT_EQ(CountReplies(client, 4), (Counts{{"b", 2}, {"c", 2}}));
  answer({});
  EXPECT_EQ(CountReplies(client, 4), (Counts{{"b", 2}, {"c", 2}}));
  EXPECT_EQ(StateOf(*b->address()).endpoint.authority, "greeter.test:80");
}

TEST_P(FleetTest, EndpointsComeAndGoUnderLoadAndTheirConnectionsClose) {
  for (const bool multiplexed : {true, false}) {
    Census census;
    std::vector<std::unique_ptr<App>> servers(3);
    for (auto& server : servers) server = StartApp(ConfigWith({}, 1), Echo(), census.hooks());
    const auto directory = std::make_shared<Directory>();
    app_ = AppWith(MakeConfig(GetParam()), "directory", directory);
    const Greeter::Client client = Connect({}, {.selector_name = "directory", .is_conn_complex = multiplexed});
    const Status early = client.SayHello({}).status();
    EXPECT_TRUE(Is(early, StatusCode::kUnavailable, "no endpoint") && early.not_run());
    directory->update({{*servers[0]->address()}});
    {
      Load load(*app_, client);
      for (size_t change = 0; change < 40; ++change) {
        directory->update({{*servers[change % 3]->address()}, {*servers[change / 3 % 3]->address()}});
        directory->update({});
        load.Go(10);
      }
    }
    const RawServer elsewhere;
    directory->update({{elsewhere.address()}});
    EXPECT_TRUE(Eventually([&] { return census.open() == 0; }));
    EXPECT_GT(census.opened, 10);
    EXPECT_FALSE(directory->closed.stop_requested());
    app_.reset();
    EXPECT_TRUE(directory->closed.stop_requested());
    directory->update({{*servers[0]->address()}});
  }
}

TEST_P(FleetTest, RemovedEndpointFinishesItsCalls) {
  RawServer old;
  old.Listen();
  const auto next = StartServer(Named("next"));
  const auto directory = std::make_shared<Directory>();
  app_ = AppWith(MakeConfig(GetParam()), "directory", directory);
  const Greeter::Client client = Connect({}, {.selector_name = "directory"});
  directory->update({{old.address()}});
  auto held = client.async().SayHello({});
  RawPeer peer = old.Accept();
  Frame request;
  ASSERT_TRUE(peer.Receive(request));
  directory->update({{*next->address()}});
  EXPECT_EQ(Text(client.SayHello({})), "next");
  peer.Queue({.id = request.id}, Body("old"));
  ASSERT_TRUE(peer.Flush());
  EXPECT_EQ(Text(std::move(held).Get()), "old");
  EXPECT_TRUE(peer.WaitForClose());
}

TEST_P(FleetTest, ServersRegisterOnceTheyListenAndWithdrawWhileTheyStillServe) {
  const auto directory = std::make_shared<Directory>();
  const auto config_with = [&directory](ServiceConfig entry) {
    Config config = ConfigWith(std::move(entry));
    config.plugins.AddRegistry("directory", directory);
    config.server.registry_name = "directory";
    config.server.withdraw_wait_time = 50ms;
    return config;
  };
  auto first = StartApp(config_with({.name = "shop.Greeter"}), Named("first"));
  app_ = AppWith(MakeConfig(GetParam()), "directory", directory);
  const Greeter::Client client = Connect({}, {.selector_name = "directory"});
  std::unique_ptr<App> second;
  Load load(*app_, client);
  second = StartApp(config_with({}), Named("second"));
  EXPECT_EQ(directory->names, (std::vector<std::string>{"shop.Greeter", std::string(Greeter::kName)}));

  std::optional<TimePoint> withdrawn;
  directory->on_withdraw = [&](const Address& address) {
    EXPECT_EQ(Text(Connect({address}).SayHello({})), "first");
    withdrawn = Clock::now();
  };
  const std::stop_callback on_drain(first->stopping(), [&] { EXPECT_GE(Clock::now() - withdrawn.value(), 50ms); });
  first.reset();
  directory->on_withdraw = [](const Address&) {};
  load.Go(20);
  EXPECT_EQ(CountReplies(client, 4), (Counts{{"second", 4}}));
}

TEST_P(FleetTest, WeightsInATargetSetTheShares) {
  const auto a = StartServer(Named("a"));
  const auto b = StartServer(Named("b"));
  const Greeter::Client client = Connect(
      {*b->address()}, {.target = a->address()->ToString() + "(3)", .load_balance = LoadBalance::kWeightedRoundRobin});
  EXPECT_EQ(CountReplies(client, 20), (Counts{{"a", 15}, {"b", 5}}));
}

TEST_P(FleetTest, FailingBackendIsEjectedAndProbedBackIn) {
  std::atomic<bool> broken = true;
  const auto good = StartServer(Named("good"));
  const auto bad = StartServer(
      Named("bad", [&](auto&, auto&) { return broken ? Status(StatusCode::kInternal, "no disk") : Status(); }));
  const RawServer closed;
  const Greeter::Client client =
      Connect({*good->address(), *bad->address(), closed.address()}, {.load_balance = LoadBalance::kRoundRobin});
  EXPECT_GE(CountReplies(client, 60)["good"], 50);
  EXPECT_EQ(StateOf(*good->address()).health, BackendHealth::kHealthy);
  EXPECT_EQ(StateOf(*good->address()).in_flight, 0U);
  EXPECT_TRUE(StateOf(*good->address()).latency);
  EXPECT_EQ(StateOf(closed.address()).health, BackendHealth::kUnreachable);
  const BackendState state = StateOf(*bad->address());
  EXPECT_EQ(state.health, BackendHealth::kFailing);
  EXPECT_GE(state.failures, 5U);
  EXPECT_EQ(state.last_failure, "INTERNAL: no disk");

  broken = false;
  EXPECT_TRUE(Eventually([&] { return Text(client.SayHello({})) == "bad"; }));
  EXPECT_GE(CountReplies(client, 20)["bad"], 5);
}

TEST_P(FleetTest, PoolIsBoundedAndNoCallWaitsBehindASlowOne) {
  Census census;
  Event release;
  Latch holding(2);
  const auto server = StartApp(ConfigWith(), EchoOrHold([&](ServerContext&) {
                                 holding.count_down();
                                 release.Wait();
                               }),
                               census.hooks());
  const Greeter::Client client = Connect({*server->address()}, {.is_conn_complex = false, .max_conn_num = 2});
  auto slow = client.async().SayHello(Hello("hold"));
  std::vector<Future<Result<HelloReply>>> replies(50);
  for (size_t i = 0; i < replies.size(); ++i) replies[i] = client.async().SayHello(Hello(std::to_string(i)));
  for (size_t i = 0; i < replies.size(); ++i) EXPECT_EQ(Text(std::move(replies[i]).Get()), std::to_string(i));

  auto also_slow = client.async().SayHello(Hello("hold"));
  holding.wait();
  const Status waited = client.SayHello({}, {.timeout = 10ms}).status();
  EXPECT_TRUE(Is(waited, StatusCode::kDeadlineExceeded) && waited.not_run());
  release.Set();
  EXPECT_TRUE(std::move(slow).Get().ok() && std::move(also_slow).Get().ok());
  EXPECT_TRUE(IsOk(client.one_way().SayHello({})));
  EXPECT_EQ(census.opened, 2);
}

TEST_P(FleetTest, ShortConnectionsCarryOneCallEach) {
  Census census;
  std::atomic<int> handled = 0;
  const auto server = StartApp(ConfigWith(), EchoOrHold([&](ServerContext&) { ++handled; }), census.hooks());
  const Greeter::Client client = Connect({*server->address()}, {.conn_type = ConnType::kShort});
  for (int i = 0; i < 5; ++i) {
    EXPECT_EQ(Text(client.SayHello(Hello("hold"))), "hold");
    EXPECT_TRUE(IsOk(client.one_way().SayHello(Hello("hold"))));
  }
  EXPECT_TRUE(Eventually([&] { return census.closed == 10 && handled == 10; }));
  EXPECT_EQ(census.opened, 10);
}

TEST_P(FleetTest, RepliesAroundTheDeadlineReachOnlyTheirOwnCalls) {
  const auto server = StartServer(Handle([](auto&, const HelloRequest& request, HelloReply& reply) {
                                    SleepFor(std::stoi(request.msg()) % 40 * 250us);
                                    reply.set_msg(request.msg());
                                    return Status();
                                  }),
                                  {.disable_request_timeout = true});
  for (const bool multiplexed : {true, false}) {
    const Greeter::Client client = Connect({*server->address()}, {.is_conn_complex = multiplexed, .max_conn_num = 16});
    int timeouts = 0;
    for (int round = 0; round < 10; ++round) {
      std::map<std::string, Future<Result<HelloReply>>> replies;
      for (int i = 0; i < 20; ++i) {
        const std::string id = std::to_string((i * 10) + round);
        replies[id] = client.async().SayHello(Hello(id), {.timeout = 5ms});
      }
      for (auto& [id, future] : replies) {
        const Result<HelloReply> reply = std::move(future).Get();
        const bool timed_out = reply.status().wire_code() == wire_code::kClientTimeout;
        timeouts += timed_out ? 1 : 0;
        EXPECT_TRUE(timed_out || Text(reply) == id) << Text(reply);
      }
      EXPECT_EQ(Text(client.SayHello(Hello("0"))), "0");
    }
    EXPECT_GT(timeouts, 0);
  }
}

TEST(FleetConfigTest, ReadsTrpcCppsKeysAndNamesMistakes) {
  const auto parse = [](const std::string& keys) {
    return ParseConfig("client: {service: [{" + keys + "}]}", "c.yaml");
  };
  const Result<Config> config = parse(
      "target: 'a:1(5), [::1]:2', load_balance_name: swround_robin, conn_type: short, filter: [retry_hedging_limit], "
      "filter_config: {retry_hedging_limit: {max_tokens: 50, token_ratio: 5}}");
  ASSERT_TRUE(IsOk(config.status()));
  const ClientConfig& client = config->clients.at(0);
  EXPECT_EQ(client.load_balance, LoadBalance::kWeightedRoundRobin);
  EXPECT_EQ(client.conn_type, ConnType::kShort);
  EXPECT_EQ(client.retry_limit.max_tokens, 50U);
  constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
  EXPECT_TRUE(Is(parse("target: 'a:1(0)'").status(), kInvalid, "needs a weight"));
  EXPECT_TRUE(Is(parse("target: 'a:1(x)'").status(), kInvalid, "needs a weight"));
  EXPECT_TRUE(Is(parse("target: 'a:1', selector_name: domian").status(), kInvalid, "domain"));
  EXPECT_TRUE(Is(parse("target: 'a:1', filter_config: {retry_hedging_limit: {max_tokens: 5}}").status(), kInvalid,
                 "more than max_tokens"));
}

}  // namespace
}  // namespace trpc::test
