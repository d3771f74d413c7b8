#include "trpc/config/config.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "test/trpc/config/folder.h"
#include "trpc/codec/trpc/protocol.h"
#include "trpc/config/describe.h"
#include "trpc/config/keys.h"
#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/models/merge.h"
#include "trpc/runtime/models/separate.h"

namespace trpc {
namespace {

using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

constexpr std::string_view kFull = R"(global:
  threadmodel:
    default:
      - instance_name: edge
        io_handle_type: merge
        io_thread_num: 2
      - instance_name: work
        io_handle_type: separate
        handle_thread_num: 3
        handle_cpu_affinitys: 0-2,5
        scheduling:
          scheduling_name: task_steal
    fiber:
      - instance_name: main
        concurrency_hint: 8
        scheduling_group_size: 4
        numa_aware: true
server:
  app: shop
  service:
    - name: Cart
      protocol: trpc
      port: 8000
      idle_time: 1500
      threadmodel_type: separate
client:
  service:
    - name: Stock
      selector_name: domain
      target: localhost:1, 127.0.0.1:2,
plugins:
  log:
    default:
      - name: audit
      - name: default
        min_level: 3
        sinks:
          stdout:
          local_file:
            filename: "a \"$${log}\""
            roll_type: by_day
)";

Topology TwoNodes() { return {.nodes = {{0, 1, 2, 3}, {4, 5, 6, 7}}}; }

Config Parse(std::string_view text, const Plugins& plugins = {}) { return *ParseConfig(text, "a.yaml", plugins); }

std::string Error(std::string_view text, const Plugins& plugins = {}) {
  return std::string(ParseConfig(text, "a.yaml", plugins).status().message());
}

std::string Resolved(std::string_view text) { return *DescribeConfig(Parse(text), TwoNodes()); }

std::string Replaced(std::string_view original, std::string_view from, std::string_view to) {
  std::string text(original);
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  EXPECT_NE(text, original);
  return text;
}

// Each of these puts `keys` on line 4.
std::string Service(std::string_view keys) { return fmt::format("server:\n  service:\n    - name: a\n      {}", keys); }
std::string Client(std::string_view keys) { return fmt::format("client:\n  service:\n    - name: a\n      {}", keys); }
std::string Model(std::string_view type, std::string_view keys) {
  return fmt::format("global:\n  threadmodel:\n    {}:\n      - {{{}}}\n", type, keys);
}

template <typename T>
const auto& OptionsOf(const ThreadModelConfig& instance) {
  return dynamic_cast<const T&>(*instance.model).options();
}

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, std::string(text))

TEST(Config, ReadsEverySection) {
  const Config config = Parse(kFull);
  ASSERT_EQ(config.thread_models.size(), 3);
  EXPECT_EQ(OptionsOf<FiberModel>(config.thread_models[0]).concurrency_hint, 8);
  EXPECT_EQ(OptionsOf<MergeModel>(config.thread_models[1]).io_thread_num, 2);
  EXPECT_EQ(OptionsOf<SeparateModel>(config.thread_models[2]).handle_cpu_affinitys, (CpuList{0, 1, 2, 5}));
  EXPECT_EQ(OptionsOf<SeparateModel>(config.thread_models[2]).scheduling_name, SeparateScheduling::kSteal);
  const ServiceConfig& service = config.server.services.at(0);
  EXPECT_EQ(service.ip, "127.0.0.1");
  EXPECT_EQ(service.port, 8000);
  EXPECT_EQ(service.idle_time, 1500ms);
  EXPECT_EQ(service.threadmodel_instance_name, "work");
  EXPECT_EQ(service.origin, "a.yaml:21");
  EXPECT_EQ(config.clients.at(0).target, "localhost:1,127.0.0.1:2");
  EXPECT_EQ(config.log.min_level, LogLevel::kWarning);
  EXPECT_TRUE(config.log.console.has_value());
  EXPECT_EQ(config.log.file.value_or(FileSinkConfig()).filename, "a \"${log}\"");
  EXPECT_EQ(config.other_logs.at(0).name, "audit");
  EXPECT_EQ(config.ineffective_keys, Strings());
  EXPECT_TRUE(Validate(config).ok());
}

TEST(Config, ResolvedOutputReadsBackTheSame) { EXPECT_EQ(Resolved(Resolved(kFull)), Resolved(kFull)); }

TEST(Config, ResolvedOutputHasDefaultsAndPlacement) {
  const std::string text = Resolved(kFull);
  EXPECT_HAS(text, "      max_conn_num: 10000\n");
  EXPECT_HAS(text, "      selector_name: domain\n");
  EXPECT_HAS(text, "4 threads on CPUs 4-7, node 1; polls and runs handlers");
}

TEST(Config, ModelThatDoesNotFitTheMachineIsBlamedOnItsEntry) {
  const Config config = Parse(Model("fiber", "fiber_worker_accessible_cpus: 99"));
  EXPECT_HAS(DescribeConfig(config, TwoNodes()).status().message(),
             "a.yaml:4: thread model \"default\": fiber_worker_accessible_cpus");
}

TEST(Config, ReadsTheSameHoweverItWasSaved) {
  const std::string clean = Resolved(kFull);
  for (const std::string& variant :
       {Replaced(kFull, "\n", "\r\n"), Replaced(kFull, "\n", "\r"), "\xef\xbb\xbf" + std::string(kFull),
        fmt::format("---\n{}\n---\n", kFull), Replaced(kFull, "8000", "\"8000\""), Replaced(kFull, "8000", "0x1f40"),
        Replaced(kFull, "true", "True"), Replaced(kFull, "true", "ON"), Replaced(kFull, ": merge", ": Merge"),
        Replaced(kFull, ": trpc", ": tRPC"), Replaced(kFull, "min_level: 3", "min_level: WARN"),
        Replaced(kFull, "  app: shop\n", "  app: shop\n\t# note\n  filter:\n  admin_port: 0\n"),
        Replaced(kFull, "port: 8000\n", "port: 8000\n      ssl:\n      filter: []\n")}) {
    EXPECT_EQ(Resolved(variant), clean) << variant;
  }
}

TEST(Config, EmptySectionsMeanTheDefaults) {
  EXPECT_EQ(
      Resolved("global:\n  threadmodel:\n    fiber:\nserver:\n  service:\nclient: {}\nplugins:\n  log:\n    default:"),
      Resolved("# nothing"));
  EXPECT_EQ(Parse("").thread_models.at(0).type, "fiber");
}

TEST(Config, OwnKeysWinOverMergedOnesAndEarlierMergesOverLater) {
  const Config config = Parse(R"(
quick: &quick {timeout: 1, idle_time: 2}
slow: &slow {timeout: 10, idle_time: 20, queue_timeout: 30}
server:
  service:
    - idle_time: 7
      <<: [*quick, *slow]
)");
  const ServiceConfig& service = config.server.services.at(0);
  EXPECT_EQ(service.timeout, 1ms);
  EXPECT_EQ(service.idle_time, 7ms);
  EXPECT_EQ(service.queue_timeout, 30ms);
}

TEST(Config, VariablesFillValuesButCannotAddKeys) {
  setenv("TRPC_TEST_PORT", "81", 1);
  setenv("TRPC_TEST_APP", "x\n  server: y", 1);
  EXPECT_EQ(Parse(Service("port: 80${TRPC_TEST_PORT} # ${TRPC_TEST_UNSET}")).server.services.at(0).port, 8081);
  EXPECT_EQ(Parse(Service("port: ${TRPC_TEST_UNSET:-82}")).server.services.at(0).port, 82);
  const Config config = Parse("server:\n  app: ${TRPC_TEST_APP}");
  EXPECT_EQ(config.server.app, "x\n  server: y");
  EXPECT_EQ(config.server.server, "");
}

TEST(Config, ListenAddressFollowsItsKeys) {
  const auto service = [](std::string_view keys) { return Parse(Service(keys)).server.services.at(0); };
  EXPECT_EQ(service("is_ipv6: true").ip, "::1");
  EXPECT_EQ(service("nic: lo\n      ip: ''").ip, "127.0.0.1");
  EXPECT_EQ(service("nic: lo\n      ip: 127.0.0.2").ip, "127.0.0.2");
  EXPECT_EQ(service("socket_type: unix\n      unix_path: a.sock").unix_path, "a.sock");
  EXPECT_EQ(service("socket_type: net\n      unix_path: a.sock").unix_path, "");
  EXPECT_EQ(Parse("global: {local_nic: lo}").local_ip, "127.0.0.1");
}

TEST(Config, EntriesOnOneAddressMustAgree) {
  const std::string both = "server:\n  service:\n    - {name: A, port: 80}\n    - {name: B, port: 80";
  EXPECT_EQ(Error(both + "}"), "");
  EXPECT_EQ(Error(both + "80, idle_time: 5}"), "");
  EXPECT_EQ(Error(both + ", idle_time: 5}"),
            R"(a.yaml:4: "B" has the address of "A", so they share connections and must agree in every other key)"
            " but their filters");
}

TEST(Config, ListsKeysThatHaveNoEffect) {
  EXPECT_EQ(Parse(Model("default", "io_uring_flags: 1, handle_thread_num: 4") + Service("accept_thread_num: 2"))
                .ineffective_keys,
            (Strings{"global.threadmodel.default[0].io_uring_flags", "global.threadmodel.default[0].handle_thread_num",
                     "server.service[0].accept_thread_num"}));
}

TEST(Config, MistakesNameTheirLineAndKey) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {Service("idle_tiem: 1"), R"(4: unknown key "idle_tiem" in server.service[0]; did you mean "idle_time"?)"},
      {Service("Port: 1"), R"(4: unknown key "Port" in server.service[0]; did you mean "port"?)"},
      {Service(R"("a\nb": 1)"), R"(4: unknown key "a\x0ab" in)"},
      {"server:\n  port: 1", R"(2: unknown key "port" in server; it belongs in an entry of "service")"},
      {"\nsevrer:", R"(2: unknown key "sevrer"; did you mean "server"?)"},
      {"globle: {threadmodel: }", R"(1: unknown key "globle"; did you mean "global"?)"},
      {"server:\nservice:\n- port: 1", R"(2: unknown key "service"; indent it under "server")"},
      {"plugins: {logs: }", R"(1: unknown key "plugins.logs"; did you mean "log"?)"},
      {Service("port: 70000"), R"(4: server.service[0].port: "70000" is not an integer from 0 to 65535)"},
      {Service("port:"), R"(4: server.service[0].port: "" is not an integer)"},
      {Service("port: [1]"), "4: server.service[0].port: expected a single value, found a list"},
      {Service("ip:"), "4: server.service[0].ip: is empty"},
      {Service("ip: 127.1"), R"(4: server.service[0].ip: "127.1" is not an IPv4)"},
      {Service("nic: nosuch0"), "4: server.service[0].nic: this host has no network interface"},
      {Service("is_ipv6: true\n      ip: 127.0.0.1"), "4: server.service[0].is_ipv6: is true, but"},
      {Service("socket_type: unix"), "4: server.service[0].socket_type: unix needs a unix_path"},
      {Service("timeout: 5s"), R"(4: server.service[0].timeout: "5s" is not a whole number of milliseconds)"},
      {Service("timeout: -1"), "4: server.service[0].timeout: "},
      {Service("max_conn_num: 0"), "4: server.service[0].max_conn_num: "},
      {Service("dispatch: player"), R"(4: server.service[0].dispatch: "player" is not one of: )"},
      {Service("dispatch_queue_length: 0"), "4: server.service[0].dispatch_queue_length: "},
      {Service("dispatch_pin_keys: true\n      dispatch: concurrent"), "4: server.service[0].dispatch_pin_keys: "},
      {Service("heartbeat_interval: 1\n      protocol: trpc"),
       R"(4: server.service[0].heartbeat_interval: the protocol "trpc" has no)"},
      {Model("actor", "handle_thread_num: 0"), "4: global.threadmodel.actor[0].handle_thread_num: "},
      {Service("protocol: trcp"), R"(4: server.service[0].protocol: "trcp" is not one of: )"},
      {Service("threadmodel_instance_name: defualt"),
       R"(4: server.service[0].threadmodel_instance_name: no thread model instance is named "defualt"; did you)"},
      {Service("threadmodel_type: merge"), "4: server.service[0].threadmodel_type: global.threadmodel has no"},
      {Service("threadmodel_type: merge\n      threadmodel_instance_name: default"),
       R"(4: server.service[0].threadmodel_type: the instance "default" is not of type merge)"},
      {Service("\n    - name: a"), R"(5: server.service[1].name: "a" is also the name of an earlier entry)"},
      {"server:\n  service:\n    name: a", "2: server.service: expected a list"},
      {Client(""), "3: client.service[0].target: is missing"},
      {Client("target: ':80'"), R"(4: client.service[0].target: ":80" has an empty host)"},
      {Client("target: localhost"), R"(4: client.service[0].target: "localhost" has no port)"},
      {Client("target: tcp://localhost:1"), R"(4: client.service[0].target: "tcp://localhost:1" is not host:port)"},
      {Model("fibre", ""), R"(3: unknown thread model "fibre" in global.threadmodel; did you mean "fiber"?)"},
      {Model("fiber", "concurrency_hint: 0"), "4: global.threadmodel.fiber[0].concurrency_hint: "},
      {Model("fiber", "fiber_worker_accessible_cpus: 3-"), "4: global.threadmodel.fiber[0].fiber_worker_accessible"},
      {Model("default", "io_handle_type: separate, handle_thread_num: 0"), "4: global.threadmodel.default[0].handle_"},
      {Model("fiber", "") + "    default: [{}]",
       R"(5: global.threadmodel.default[0].instance_name: "default" is also)"},
      {Service("name: b"), R"(4: duplicate key "name"; it is also on line 3)"},
      {"server:\n\tapp: a", "2: this line is indented with a tab"},
      {"server:\n  app: a\n  \tserver: b", "3: this line is indented with a tab"},
      {"server:\n  app: a\n server: b", "3: end of map not found; check the indentation"},
      {Service("port: ${TRPC_TEST_UNSET}"), R"(4: the environment variable "TRPC_TEST_UNSET" is not set)"},
      {"server: {app: ${HOME}}", "1: inside { } or [ ], put ${NAME} in quotes"},
      {"server:\n---\nclient:", "3: a second YAML document"},
      {",", "1: unexpected text"},
      {"a: &a [*a]", "1: this alias is inside the value that it names"},
      {"a: {<<: 1}", "1: << takes a map"},
      {"just words", "1: expected keys"},
  };
  for (const auto& [text, message] : cases) EXPECT_HAS(Error(text), "a.yaml:" + message) << text;
}

TEST(Config, LongValueIsCutBetweenCharactersInItsMessage) {
  std::string value = "x";
  for (int i = 0; i < 100; ++i) value += "端";
  EXPECT_HAS(Error(Service("port: " + value)), "端\"... is not an integer");
}

TEST(Config, FeaturesWeLackAreRefusedByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {Service("network: UDP"), "\"UDP\""},
      {Service("filter: [fiber_limiter]"), "the filter \"fiber_limiter\""},
      {Client("protocol: redis"), "\"redis\""},
      {Client("selector_name: polaris"), "\"polaris\""},
      {"server: {registry_name: polaris}", "the registry \"polaris\""},
      {"plugins: {metrics: {prometheus: {push_mode: {enable: true}}}}", "pushing metrics"},
      {"plugins: {overload_control: {fiber_limiter: {max_fiber_count: 9}}}", "this limiter"},
  };
  for (const auto& [text, feature] : cases) {
    EXPECT_EQ(ParseConfig(text, "a.yaml").status().code(), StatusCode::kUnimplemented) << text;
    EXPECT_HAS(Error(text), "there is no support for " + feature);
  }
}

TEST(Config, RefusesFilesPastItsLimits) {
  std::string doubling = "k0: &k0 [x]\n";
  std::string deepening = doubling;
  for (int i = 1; i < 100; ++i) {
    doubling += fmt::format("k{0}: &k{0} [*k{1}, *k{1}]\n", i, i - 1);
    deepening += fmt::format("k{0}: &k{0} [*k{1}]\n", i, i - 1);
  }
  EXPECT_HAS(Error(doubling), "expand the file to more than 16 MiB");
  EXPECT_HAS(Error(deepening), "nested more than 64 levels deep");
  EXPECT_HAS(Error("a: " + std::string(10'000, '[')), "nested more than 64 levels deep");
  EXPECT_HAS(Error(std::string((1 << 20) + 1, '#')), "larger than 1 MiB");
}

TEST(Config, DamagedFilesAreReadOrRefusedWithALine) {
  constexpr std::string_view kCharacters = " \t\n\r-:,[]{}&*!|>'\"%#$<0a\xff";
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int i = 0; i < 300; ++i) {
    std::string text(kFull);
    for (int edit = 0; edit < 3; ++edit) text[random() % text.size()] = kCharacters[random() % kCharacters.size()];
    const Result<Config> config = ParseConfig(text, "a.yaml");
    EXPECT_TRUE(config.ok() ? Validate(*config).ok() : config.status().message().starts_with("a.yaml:")) << text;
  }
}

TEST(Config, UnreadableFilesAreErrors) {
  const Folder folder;
  EXPECT_HAS(LoadConfig(folder.path() + "/none.yaml").status().message(), "none.yaml\": No such file");
  EXPECT_HAS(LoadConfig(folder.path()).status().message(), "Is a directory");
  EXPECT_HAS(LoadConfig(folder.Write("empty.yaml", "")).status().message(), "empty.yaml: the file is empty");
}

TEST(Config, ApplicationReadsItsOwnSections) {
  const Config config = Parse("cache:\n  size: 5\n  hosts: [a, b]\n  ratio: x\nlocal: 1\nplugins: {config: {a: 1}}");
  EXPECT_EQ(config.unchecked_keys, (Strings{"cache", "local", "plugins.config"}));
  const ConfigNode cache = config.document["cache"];
  EXPECT_EQ(*cache["size"].As<int>(), 5);
  EXPECT_EQ(cache["ratio"].As<double>().status().message(), R"(a.yaml:4: cache.ratio: "x" is not a number)");
  EXPECT_EQ(cache["age"].As<int>().status().message(), "a.yaml:1: cache.age: expected a single value, found nothing");

  int size = 0;
  Strings hosts = {"default"};
  const auto declare = [&](Keys& keys) {
    keys.Add("size", size, "");
    keys.Add("hosts", hosts, "");
  };
  EXPECT_HAS(cache.Read(declare).message(), R"(a.yaml:4: unknown key "ratio" in cache)");
  EXPECT_TRUE(cache
                  .Read([&](Keys& keys) {
                    declare(keys);
                    keys.Ignore({"ratio"});
                  })
                  .ok());
  EXPECT_EQ(size, 5);
  EXPECT_EQ(hosts, (Strings{"a", "b"}));
}

class PairsFactory final : public ThreadModelFactory {
 public:
  void Declare(Keys& keys) override { keys.Add("pairs", pairs_, Range{1, 4}, "How many pairs of threads."); }
  std::shared_ptr<const ThreadModel> Make() const override {
    return std::make_shared<MergeModel>(MergeOptions{.io_thread_num = 2 * pairs_});
  }

 private:
  size_t pairs_ = 1;
};

TEST(Config, PluginsAddThreadModelsAndProtocols) {
  const auto protocol = std::make_shared<TrpcProtocol>();
  const Plugins plugins = Plugins().AddThreadModel<PairsFactory>("paired").AddProtocol("http", protocol);
  const Config config = Parse(Model("paired", "pairs: 3") + Service("protocol: HTTP"), plugins);
  EXPECT_EQ(OptionsOf<MergeModel>(config.thread_models.at(0)).io_thread_num, 6);
  EXPECT_EQ(config.plugins.FindProtocol(config.server.services.at(0).protocol), protocol);
  EXPECT_EQ(config.plugins.FindProtocol("other"), nullptr);
  EXPECT_HAS(*DescribeConfig(config, TwoNodes()), "    paired:\n      - instance_name: default\n        pairs: 3\n");
  EXPECT_HAS(DescribeKeys(plugins), "| `pairs` | 1 to 4 | `1` | How many pairs of threads. |");
  EXPECT_HAS(Error(Model("paired", "pairs: 5"), plugins), "a.yaml:4: global.threadmodel.paired[0].pairs: ");
  EXPECT_HAS(Error(Model("paired", "pair: 1"), plugins), "did you mean \"pairs\"?");
  EXPECT_HAS(Error(Model("paired", "")), "unknown thread model \"paired\"");
}

TEST(Config, ConfigsBuiltInCodeFollowTheSameRules) {
  const auto error = [](const Config& config) { return std::string(Validate(config).message()); };
  const auto fiber = std::make_shared<FiberModel>();
  EXPECT_EQ(error({}), "");
  EXPECT_EQ(error({.thread_models = {{.instance_name = "a", .model = fiber}},
                   .server = {.services = {{.threadmodel_instance_name = "a"}}}}),
            "");
  EXPECT_EQ(error({.thread_models = {ThreadModelConfig()}}), "thread_models[0]: has no model");
  EXPECT_HAS(error({.thread_models = {{.model = fiber}, {.model = fiber}}}), "thread_models[1]: \"default\" is also");
  EXPECT_HAS(error({.server = {.services = {{.ip = ""}}}}), "server.service[0].ip: is empty");
  EXPECT_HAS(error({.server = {.services = {{.protocol = "x"}}}}), "server.service[0].protocol: ");
  EXPECT_HAS(error({.server = {.services = {{.timeout = -1ms}}}}), "server.service[0].timeout: ");
  EXPECT_HAS(error({.server = {.services = {{.name = "a"}, {.name = "a"}}}}), "server.service[1].name: ");
  EXPECT_HAS(error({.log = {.file = FileSinkConfig{.rotation_hour = 24}}}), "local_file.rotation_hour: ");
  EXPECT_HAS(Validate(ClientConfig{.target = "a:70000"}, {}).message(), "client.target: ");
  EXPECT_TRUE(Validate(ClientConfig{.target = "a:1, b:2"}, {}).ok());
}

TEST(Config, ManualHasTheCurrentKeys) {
  const std::string manual = ReadFile(SOURCE_ROOT "/docs/configuration.md");
  const size_t reference = manual.find("\n### `global`");
  ASSERT_NE(reference, std::string::npos);
  EXPECT_EQ(manual.substr(reference), DescribeKeys()) << "Replace the tables with `trpcctl check --keys`.";
}

}  // namespace
}  // namespace trpc
