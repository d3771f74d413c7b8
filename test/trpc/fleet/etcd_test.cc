// The etcd plugin against real etcd processes. It has a thread model of its own, so these run on one.

#include <fmt/core.h>

#include <random>

#include "test/support/certificates.h"
#include "test/support/program.h"
#include "test/trpc/fleet/fixture.h"
#include "trpc/config/describe.h"
#include "trpc/naming/etcd.h"
#include "trpc/naming/internal/etcd_api.h"
#include "trpc/runtime/sync/event.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;
using Addresses = std::set<std::string>;

class Etcd {
 public:
  explicit Etcd(size_t size, const Authority* authority = nullptr) : members_(size) {
    // Outgoing connections take their ports on 127.0.0.1, so a port here stays free while a member is down.
    std::random_device random;
    const std::string ip = fmt::format("127.{}.{}.1", 1 + (random() % 250), random() % 250);
    std::deque<RawServer> taken;
    const auto free_address = [&] { return taken.emplace_back(*Address::FromIp(ip, 0)).address().ToString(); };
    for (size_t index = 0; index < size; ++index) {
      members_[index].client = (authority != nullptr ? "https://" : "http://") + free_address();
      members_[index].peer = "http://" + free_address();
      peers_ += fmt::format("{}m{}={}", index == 0 ? "" : ",", index, members_[index].peer);
      endpoints_ += (index == 0 ? "" : ",") + members_[index].client;
    }
    taken.clear();
    if (authority != nullptr) {
      const CertificateFiles own = authority->Issue({.alt_names = "IP:" + ip});
      const CertificateFiles client = authority->Issue({.common_name = "nobody"});
      server_flags_ = {"--cert-file=" + own.cert_path, "--key-file=" + own.private_key_path, "--client-cert-auth",
                       "--trusted-ca-file=" + authority->cert_path()};
      client_flags_ = {"--cert=" + client.cert_path, "--key=" + client.private_key_path,
                       "--cacert=" + authority->cert_path()};
      ssl_ = authority->ClientOptions(client);
    }
    for (size_t index = 0; index < size; ++index) Start(index);
    AwaitLeader();
  }

  void Start(size_t index) {
    Member& member = members_[index];
    Words command = {"/usr/bin/etcd",
                     fmt::format("--name=m{}", index),
                     fmt::format("--data-dir={}/m{}", folder_.path(), index),
                     fmt::format("--log-outputs={}/m{}.log", folder_.path(), index),
                     "--logger=zap",
                     "--listen-client-urls=" + member.client,
                     "--advertise-client-urls=" + member.client,
                     "--listen-peer-urls=" + member.peer,
                     "--initial-advertise-peer-urls=" + member.peer,
                     "--initial-cluster=" + peers_,
                     "--heartbeat-interval=30",
                     "--election-timeout=300",
                     "--pre-vote",
                     "--unsafe-no-fsync",
                     "--enable-grpc-gateway=false",
                     "--bcrypt-cost=4"};
    command.insert(command.end(), server_flags_.begin(), server_flags_.end());
    member.process.emplace(std::move(command));
  }
  void Kill(size_t index) { members_[index].process.reset(); }
  void Signal(size_t index, int signal) { members_[index].process->Signal(signal); }
  void Wipe(size_t index) { std::filesystem::remove_all(fmt::format("{}/m{}", folder_.path(), index)); }
  void AwaitLeader() const { Control({"get", "/"}); }

  // What etcdctl prints, once it has succeeded.
  std::string Control(const Words& arguments) const {
    Words command = {"/usr/bin/etcdctl", "--endpoints=" + endpoints_, "--command-timeout=500ms"};
    command.insert(command.end(), client_flags_.begin(), client_flags_.end());
    command.insert(command.end(), arguments.begin(), arguments.end());
    std::string output;
    EXPECT_TRUE(Eventually([&] {
      Program etcdctl(command);
      const int code = etcdctl.Wait();
      output = etcdctl.output();
      return code == 0;
    })) << output;
    return output;
  }
  void Put(const std::string& address) const {
    Control({"put", "/trpc/shop/" + address, fmt::format(R"({{"Addr": "{}"}})", address)});
  }
  bool Has(const App& server) const { return !Control({"get", "/trpc/shop/" + server.address()->ToString()}).empty(); }
  void ControlAs(const std::string& user) { client_flags_.push_back("--user=" + user); }

  const std::string& endpoint(size_t index) const { return members_[index].client; }
  EtcdConfig config() const { return {.endpoints = endpoints_, .ttl = 1s, .timeout = 5s, .ssl = ssl_}; }

 private:
  struct Member {
    std::string client;
    std::string peer;
    std::optional<Program> process;
  };

  Folder folder_;
  std::deque<Member> members_;
  std::string peers_;
  std::string endpoints_;
  Words server_flags_;
  Words client_flags_;
  TlsOptions ssl_;
};

Config ConfigFor(const EtcdConfig& etcd) {
  Config config = MakeConfig(ModelKind::kMerge, /*workers=*/1);
  config.etcd = etcd;
  return config;
}

Result<std::unique_ptr<App>> Register(const EtcdConfig& etcd, const std::string& name = "shop") {
  Config config = ConfigFor(etcd);
  config.server.services = {{.name = name}};
  config.server.registry_name = "etcd";
  config.server.withdraw_wait_time = 0ms;
  std::unique_ptr<App> app = *App::Create(std::move(config));
  EXPECT_TRUE(IsOk(app->Serve(Echo())));
  if (Status status = app->Start(); !status.ok()) return status;
  return app;
}

// No test calls an endpoint but those of its own servers.
struct Watcher {
  explicit Watcher(const EtcdConfig& etcd) : Watcher(ConfigFor(etcd)) {}
  explicit Watcher(Config config)
      : app(*App::Create(std::move(config))),
        client(app->Connect<Greeter>({.target = "shop", .selector_name = "etcd", .timeout = kPatience})) {}

  Addresses listed() const {
    Addresses addresses;
    const std::vector<ClientState> clients = app->clients();
    for (const BackendState& backend : clients.at(0).backends) addresses.insert(backend.endpoint.address.ToString());
    return addresses;
  }
  testing::AssertionResult Sees(const Addresses& addresses) const {
    if (Eventually([&] { return listed() == addresses; })) return testing::AssertionSuccess();
    return testing::AssertionFailure() << testing::PrintToString(listed());
  }

  std::unique_ptr<App> app;
  Result<Greeter::Client> client;
};

std::string At(const std::unique_ptr<App>& server) { return server->address()->ToString(); }

TEST(EtcdTest, ClientsFollowServersAndKeepTheirLastGoodList) {
  const Etcd etcd(1);
  EtcdConfig config = etcd.config();
  // So long that only a withdrawal can explain a key's going.
  config.ttl = 1h;
  const Watcher watcher(config);
  EXPECT_TRUE(Is(watcher.client->SayHello({}).status(), StatusCode::kUnavailable, "no endpoint"));
  config.weight = 7;
  auto a = *Register(config);
  auto b = *Register(config);
  const auto neighbour = *Register(config, "shop2");
  EXPECT_EQ(etcd.Control({"get", "--print-value-only", "/trpc/shop/" + At(a)}),
            R"({"Op":0,"Addr":")" + At(a) + R"(","Metadata":{"protocol":"auto","weight":7}})" + "\n");
  ASSERT_TRUE(watcher.Sees({At(a), At(b)}));
  EXPECT_EQ(watcher.app->clients().at(0).backends.at(0).endpoint.weight, 7U);
  EXPECT_EQ(Text(watcher.client->SayHello(Hello("hi"))), "hi");

  for (const char* unusable : {"junk", R"({"Addr": "no port"})", R"({"Addr": "unix:/a", "Metadata": {"weight": 0}})",
                               R"({"Addr": "unix:/b", "Metadata": {"protocol": "http"}})"}) {
    etcd.Control({"put", fmt::format("/trpc/shop/{}", unusable), unusable});
  }
  a.reset();
  const std::string last = At(b);
  EXPECT_TRUE(watcher.Sees({last}));
  EXPECT_EQ(Watcher(config).listed(), Addresses{last});
  b.reset();
  EXPECT_EQ(etcd.Control({"get", "/trpc/shop/" + last}), "");
  EXPECT_EQ(watcher.listed(), Addresses{last});
  etcd.Control({"put", "/trpc/shop/by hand", R"({"op": 0, "addr": "unix:/c", "Metadata": null})"});
  EXPECT_TRUE(watcher.Sees({"unix:/c"}));
}

TEST(EtcdTest, HostNameIsLookedUpAgainAndKeepsItsLastAddresses) {
  const Etcd etcd(1);
  etcd.Put("shop.test:80");
  etcd.Put("unix:/fixed");
  // A lookup may outlast the test.
  struct Zone {
    std::atomic<const char*> answer = nullptr;
    std::atomic<int> literals = 0;
  };
  const auto zone = std::make_shared<Zone>();
  auto& [answer, literals] = *zone;
  const auto lookup = [zone](std::string_view name) -> Result<std::vector<Address>> {
    if (name != "shop.test:80") {
      ++zone->literals;
      return Address::Resolve(name);
    }
    const char* const path = zone->answer;
    return path != nullptr ? Address::Resolve(path) : Status(StatusCode::kUnavailable, "no such name");
  };
  Config config = ConfigFor(etcd.config());
  config.etcd.ttl = 1h;
  config.domain_refresh_interval = 1ms;
  config.plugins.AddResolver("etcd", std::make_shared<EtcdNaming>(lookup));
  const Watcher watcher(std::move(config));
  EXPECT_EQ(watcher.listed(), Addresses{"unix:/fixed"});
  for (const char* path : {"unix:/first", "unix:/moved"}) {
    answer = path;
    EXPECT_TRUE(watcher.Sees({"unix:/fixed", path}));
  }
  answer = nullptr;
  etcd.Put("shop.test:80");
  etcd.Put("unix:/later");
  EXPECT_TRUE(watcher.Sees({"unix:/fixed", "unix:/moved", "unix:/later"}));
  EXPECT_EQ(literals, 2);
}

TEST(EtcdTest, LookupThatHangsHoldsUpNoChangeAndNoStop) {
  const Etcd etcd(1);
  struct Gates {
    Event entered;
    Event released;
  };
  const auto gates = std::make_shared<Gates>();
  const auto lookup = [gates](std::string_view name) {
    if (name.starts_with("unix:")) return Address::Resolve(name);
    gates->entered.Set();
    gates->released.Wait();
    return Address::Resolve("unix:/late");
  };
  Config config = ConfigFor(etcd.config());
  config.plugins.AddResolver("etcd", std::make_shared<EtcdNaming>(lookup));
  const Watcher stopped(config);
  etcd.Put("hangs.test:80");
  EXPECT_TRUE(gates->entered.WaitFor(kPatience));
  etcd.Put("unix:/prompt");
  EXPECT_TRUE(stopped.Sees({"unix:/prompt"}));
  EXPECT_TRUE(IsOk(stopped.app->Stop()));
  gates->released.Set();

  const Watcher watcher(config);
  etcd.Control({"del", "/trpc/shop/hangs.test:80"});
  EXPECT_TRUE(watcher.Sees({"unix:/prompt"}));
  etcd.Put("new.test:80");
  EXPECT_TRUE(watcher.Sees({"unix:/prompt", "unix:/late"}));
}

TEST(EtcdTest, HostNamesLoseTheirIpv6AddressesIfThoseAreExcluded) {
  const Etcd etcd(1);
  etcd.Put("shop.test:80");
  etcd.Put("[::1]:81");
  const auto lookup = [](std::string_view name) -> Result<std::vector<Address>> {
    if (name != "shop.test:80") return Address::Resolve(name);
    return std::vector{*Address::FromIp("::1", 80), *Address::FromIp("127.0.0.1", 80)};
  };
  Config config = ConfigFor(etcd.config());
  config.exclude_ipv6 = true;
  config.plugins.AddResolver("etcd", std::make_shared<EtcdNaming>(lookup));
  EXPECT_EQ(Watcher(std::move(config)).listed(), (Addresses{"127.0.0.1:80", "[::1]:81"}));
}

TEST(EtcdTest, LeaseIsRenewedAndReplacedWhenItOrAllDataIsLost) {
  Etcd etcd(1);
  const auto server = *Register(etcd.config());
  const auto lease = [&etcd] {
    const std::string list = etcd.Control({"lease", "list"});
    return list.substr(list.find('\n') + 1, 16);
  };
  const std::string first = lease();
  etcd.Control({"lease", "revoke", first});
  EXPECT_TRUE(Eventually([&] { return etcd.Has(*server); }));
  EXPECT_NE(lease(), first);

  EtcdConfig patient = etcd.config();
  patient.ttl = 1h;
  etcd.Put("unix:/slow-to-return");
  const Watcher watcher(patient);
  const Watcher impatient(etcd.config());
  etcd.Kill(0);
  EXPECT_EQ(watcher.listed(), (Addresses{At(server), "unix:/slow-to-return"}));
  etcd.Wipe(0);
  etcd.Start(0);
  etcd.Put("unix:/new");
  EXPECT_TRUE(watcher.Sees({At(server), "unix:/slow-to-return", "unix:/new"}));
  // This takes longer than the lease.
  EXPECT_TRUE(impatient.Sees({At(server), "unix:/new"}));
  EXPECT_TRUE(Eventually([&] { return etcd.Has(*server); }));
}

TEST(EtcdTest, WatchAndLeaseOutliveEachMemberAndACompaction) {
  Etcd etcd(3);
  EtcdConfig config = etcd.config();
  auto server = *Register(config);
  config.timeout = 1s;
  const Watcher watcher(config);
  ASSERT_TRUE(IsOk(watcher.client.status()));
  // Whichever member they use, it hangs in one of these rounds.
  Addresses all = {At(server)};
  for (size_t index = 0; index < 3; ++index) {
    etcd.Signal(index, SIGSTOP);
    etcd.Put(*all.insert(fmt::format("unix:/{}", index)).first);
    EXPECT_TRUE(watcher.Sees(all));
    etcd.Signal(index, SIGCONT);
  }

  config = etcd.config();
  config.endpoints = etcd.endpoint(0);
  const Watcher cut_off(config);
  etcd.Kill(0);
  etcd.Control({"del", "--prefix", "/trpc/shop/unix:"});
  etcd.Put("unix:/later");
  const std::string fields = etcd.Control({"put", "/other", "", "--write-out=fields"});
  const int revision = std::stoi(fields.substr(fields.find("\"Revision\" : ") + 13));
  etcd.Control({"compact", std::to_string(revision)});
  EXPECT_TRUE(watcher.Sees({At(server), "unix:/later"}));
  etcd.Start(0);
  EXPECT_TRUE(cut_off.Sees({At(server), "unix:/later"}));

  const internal::EtcdMember member(
      *watcher.app->OpenStub({.target = etcd.endpoint(1).substr(sizeof "http:/"), .protocol = "grpc"}));
  EXPECT_TRUE(Eventually([&] {
    const auto stream = member.Watch("/trpc/shop/", 1, {.timeout = kPatience});
    Status status;
    for (Buffer message; status.ok() && stream.Read(message); message.Clear()) {
      status = internal::EtcdMember::ReadChanges(message).status();
    }
    return Is(status, StatusCode::kOutOfRange, "compacted");
  }));
}

TEST(EtcdTest, SpeaksTlsAndLogsInAgainWhenItsTokenIsVoid) {
  const Authority authority;
  Etcd etcd(1, &authority);
  EtcdConfig config = etcd.config();
  config.username = "app";
  config.password_file = authority.folder().Write("password", "\xEF\xBB\xBFopen sesame\r\n");
  EXPECT_TRUE(IsOk(Register(config).status())) << "authentication is still off";
  for (const Words& command :
       std::vector<Words>{{"user", "add", "root:root"},
                          {"user", "add", "app:open sesame"},
                          {"role", "add", "app"},
                          {"role", "grant-permission", "--prefix", "app", "readwrite", "/trpc/shop/"},
                          {"user", "grant-role", "app", "app"},
                          {"auth", "enable"}}) {
    etcd.Control(command);
  }
  etcd.ControlAs("root:root");
  auto server = *Register(config);
  const Watcher watcher(config);
  EXPECT_EQ(Text(watcher.client->SayHello(Hello("hi"))), "hi");
  EXPECT_TRUE(Is(Register(config, "bank").status(), StatusCode::kPermissionDenied, "permission denied"));

  EtcdConfig wrong = config;
  wrong.password_file = "";
  wrong.password = "guess";
  EXPECT_TRUE(Is(Watcher(wrong).client.status(), StatusCode::kInvalidArgument, "invalid user ID or password"));
  const Authority stranger;
  wrong = config;
  wrong.timeout = 500ms;
  wrong.ssl.ca_cert_path = stranger.cert_path();
  EXPECT_TRUE(Is(Register(wrong).status(), StatusCode::kUnavailable, "certificate"));

  authority.folder().Write("password", "changed\n");
  etcd.Control({"auth", "disable"});
  etcd.Control({"user", "delete", "app"});
  etcd.Control({"user", "add", "app:changed"});
  etcd.Control({"user", "grant-role", "app", "app"});
  etcd.Control({"auth", "enable"});
  const auto second = *Register(config);
  server.reset();
  EXPECT_TRUE(watcher.Sees({At(second)}));
}

TEST(EtcdTest, MistakesAreNamed) {
  const auto parse = [](const std::string& etcd, const std::string& rest = "server: {registry_name: etcd}") {
    return ParseConfig(rest + "\nplugins: {registry: {etcd: {" + etcd + "}}}", "c.yaml");
  };
  const auto is_invalid = [](const Result<Config>& config, std::string_view text) {
    return Is(config.status(), StatusCode::kInvalidArgument, text);
  };
  const Result<Config> config = parse("endpoints: 'HTTP://a:2379/, b:2379', username: app, password: sesame");
  ASSERT_TRUE(IsOk(config.status()));
  EXPECT_EQ(DescribeConfig(*config)->find("sesame"), std::string::npos);
  EXPECT_TRUE(is_invalid(parse(""), "c.yaml:2: plugins.registry.etcd.endpoints: is missing"));
  EXPECT_TRUE(
      is_invalid(parse("", "client: {service: [{selector_name: etcd, target: shop}]}"), "endpoints: is missing"));
  EXPECT_TRUE(is_invalid(parse("endpoints: 'https://a:1'"), "ssl.enable: false"));
  EXPECT_TRUE(is_invalid(parse("endpoints: a"), "endpoints"));
  EXPECT_TRUE(is_invalid(parse("endpoints: 'a:1', ttl: 10"), "milliseconds"));
  EXPECT_TRUE(is_invalid(parse("endpoints: 'a:1', password: x"), "username"));
  EXPECT_TRUE(is_invalid(parse("endpoints: 'a:1', username: x"), "password"));
  EXPECT_TRUE(
      Is(parse("", "server: {registry_name: ectd}").status(), StatusCode::kUnimplemented, "did you mean \"etcd\""));
  EXPECT_TRUE(
      is_invalid(parse("endpoints: 'a:1'", "client: {service: [{selector_name: etcd, target: 'a:80'}]}"), "name"));

  const RawServer closed;
  const EtcdConfig absent{.endpoints = closed.address().ToString(), .timeout = 100ms};
  EXPECT_TRUE(Is(Register(absent).status(), StatusCode::kUnavailable, "etcd at " + absent.endpoints));
  EXPECT_TRUE(Is(Watcher(absent).client.status(), StatusCode::kUnavailable, "etcd at " + absent.endpoints));
}

}  // namespace
}  // namespace trpc::test
