// `trpcctl tune`: its ranking on made-up figures, the configs of its trials, and the whole on a real server.

#include <csignal>
#include <filesystem>

#include "test/trpc/ctl/fixture.h"
#include "trpc/ctl/tune/ranking.h"
#include "trpc/ctl/tune/server_file.h"

namespace trpc {
namespace {

using ctl::Measure;
using ctl::Standing;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Model = ctl::Candidate::Model;

const ctl::Candidate kFiber{"fiber", Model::kFiberV1, 2};
const ctl::Candidate kMerge{"merge", Model::kMerge, 2};
const ctl::Candidate kSeparate{"separate", Model::kSeparate, 8};
const ctl::Candidate kCurrent{"current", Model::kSeparate, 0};

// The names in order, with "=" for a tie and "*" for the one recommended.
std::string Ranked(std::vector<Standing> standings, Measure measure = Measure::kThroughput) {
  Rank(standings, measure);
  std::string text;
  for (const Standing& standing : standings) {
    text += standing.candidate.name + (standing.ties ? "=" : "") + (&standing == Recommend(standings) ? "* " : " ");
  }
  return text;
}

TEST(Ranking, AClearLeadWinsAndOverlappingRoundsTie) {
  EXPECT_EQ(Ranked({{kFiber, {{80, 82, 81}}}, {kMerge, {{100, 99, 90}}}}), "merge* fiber ");
  EXPECT_EQ(Ranked({{kFiber, {{80, 92, 81}}}, {kMerge, {{100, 99, 90}}}, {kCurrent, {{70}}}}),
            "merge= fiber=* current ");
  EXPECT_EQ(Ranked({{kFiber, {{100}}}, {kCurrent, {{98}}}}), "fiber= current=* ");
  EXPECT_EQ(Ranked({{.candidate = kFiber, .p99 = {{90}}}, {.candidate = kMerge, .p99 = {{60}}}}, Measure::kLatency),
            "merge* fiber ");
}

TEST(Ranking, SpeedDoesNotMakeUpForATailOrForErrors) {
  const Standing sound{.candidate = kFiber, .rate = {{80}}, .p95 = {{100}}, .p99 = {{5000}}, .errors = {{0.05}}};
  Standing fast = sound;
  fast.candidate = kMerge;
  fast.rate = {{100}};
  fast.p95 = {{4000, 4000, 120}};
  EXPECT_EQ(Ranked({sound, fast}), "merge* fiber ");
  fast.p95 = {{4000, 4000, 3000}};
  EXPECT_EQ(Ranked({sound, fast}), "fiber* merge ");
  fast.p95 = sound.p95;
  fast.errors = {{0.06}};
  EXPECT_EQ(Ranked({sound, fast}), "fiber* merge ");
  EXPECT_EQ(Ranked({{.candidate = kMerge, .failure = "it crashed"}}), "merge ");
}

TEST(TrialConfig, RunsBesideTheRealServerAndChangesOnlyOneInstance) {
  const Folder folder;
  const Result<ctl::ServerFile> file = ctl::ServerFile::Read(folder.Write("real.yaml", R"(
global:
  threadmodel:
    default: [{instance_name: aux, io_handle_type: merge}]
    fiber: [{instance_name: main, fiber_stack_size: 2000000, numa_aware: true}]
server:
  admin_port: 8000
  registry_name: production
  service:
    - {name: aux, unix_path: /run/real.sock, threadmodel_type: merge}
    - {name: a, ip: 0.0.0.0, port: 80, protocol: GRPC}
    - {name: b, ip: 0.0.0.0, port: 80, protocol: GRPC}
plugins: {log: {default: [{name: default, sinks: {local_file: }}]}}
own: {template: "$${x}", word: "null", list: []}
)"),
                                                             "a");
  ASSERT_TRUE(file.ok()) << file.status();
  EXPECT_EQ(file->protocol(), "grpc");
  const std::string trial = file->ForTrial(kSeparate, 1000, [] { return 2000; }, "/scratch");
  const Result<Config> config = ParseConfig(trial, "trial");
  ASSERT_TRUE(config.ok()) << config.status() << trial;
  std::vector<std::string> entries;
  for (const ServiceConfig& entry : config->server.services) {
    entries.push_back(entry.unix_path + entry.ip + ":" + std::to_string(entry.port) + " " +
                      entry.threadmodel_instance_name);
  }
  EXPECT_THAT(entries, ElementsAre("127.0.0.1:2000 aux", "127.0.0.1:1000 main", "127.0.0.1:1000 main"));
  EXPECT_FALSE(config->document["server"]["admin_port"].present() ||
               config->document["server"]["registry_name"].present());
  EXPECT_EQ(config->log.file->filename, "/scratch/0.log");
  EXPECT_EQ(config->document["own"]["template"].text(), "${x}");
  EXPECT_EQ(config->document["own"]["word"].text(), "null");

  EXPECT_EQ(file->Block(kSeparate), R"(global:
  threadmodel:
    default:
      - instance_name: main
        io_handle_type: separate
        io_thread_num: 2
        handle_thread_num: 8
        fiber_stack_size: 2000000
      - instance_name: aux
        io_handle_type: merge
)");
  EXPECT_THAT(file->Caveats(kSeparate),
              ElementsAre(HasSubstr("without your numa_aware"), HasSubstr("remove threadmodel_type"),
                          HasSubstr("service[1]"), HasSubstr("service[2]")));
}

class Tune : public ::testing::Test {
 protected:
  static constexpr std::string_view kConfig =
      "\xef\xbb\xbfserver:\r\n  service:\r\n    - name: Greeter\r\n      port: 1\r\n";

  // A command that starts the server as a careless script would, with a helper that leaves its process group.
  std::string Script() const {
    return folder_.Write("start.sh", "dirname \"$1\" >> " + folder_.path() +
                                         "/folders\nsetsid sleep 600 &\necho $! $$ >> " + folder_.path() +
                                         "/pids\nexec '" ECHO_SERVER_PROGRAM "' --config \"$1\"\n");
  }
  std::vector<std::string> Noted(const std::string& name) const {
    return absl::StrSplit(ReadFile(folder_.path() + "/" + name), absl::ByAnyChar(" \n"), absl::SkipEmpty());
  }
  bool NothingIsLeft() const {
    const auto exists = [](const std::string& path) { return std::filesystem::exists(path); };
    return std::ranges::none_of(Noted("pids"), [&](const std::string& pid) { return exists("/proc/" + pid); }) &&
           std::ranges::none_of(Noted("folders"), exists);
  }
  Printed Run(const std::string& arguments) const {
    return Trpcctl("tune --config=" + config_ + " --warmup=0 --timeout=60s " + arguments);
  }

  const Folder folder_;
  const std::string config_ = folder_.Write("server.yaml", kConfig);
};

TEST_F(Tune, GivesABlockingHandlerMoreThreadsAndLeavesNothingBehind) {
  const Printed printed = Run(R"(--models=Separate --workers=1,16 --rounds=1 --duration=100ms --connections=16 )"
                              R"(--data='{"msg":"block:30000"}' --format=json -- sh )" +
                              Script() + " {config}");
  ASSERT_EQ(printed.exit_code, 0) << printed.output;
  EXPECT_EQ(printed.Text("recommended"), "separate x16");
  EXPECT_THAT(printed.Text("threadmodel"), HasSubstr("handle_thread_num: 16"));
  EXPECT_TRUE(ParseConfig(printed.Text("threadmodel"), "block").ok());
  EXPECT_EQ(ReadFile(config_), kConfig);
  EXPECT_GE(Noted("folders").size(), 3U);
  EXPECT_TRUE(NothingIsLeft());
}

TEST_F(Tune, LeavesNothingBehindHoweverItIsEnded) {
  for (size_t started = 0; const int signal : {SIGINT, SIGKILL}) {
    Program tune({TRPCCTL_PROGRAM, "tune", "--config=" + config_, "--duration=1h", "--", "sh", Script(), "{config}"});
    started += 2;
    ASSERT_TRUE(test::Eventually([&] { return Noted("pids").size() == started; }));
    tune.Signal(signal);
    EXPECT_NE(tune.Wait(), 0);
    EXPECT_TRUE(test::Eventually([&] { return NothingIsLeft(); }));
  }
}

TEST_F(Tune, ACandidateThatCannotStartIsListedWithItsCause) {
  folder_.Write("server.yaml", "server: {service: [{name: Greeter, dispatch: connection, dispatch_pin_keys: true}]}");
  const Printed printed =
      Run("--models=fiber-v1,merge --workers=1 --rounds=1 --rate=100 --duration=20ms --connections=1 -- "
          "'" ECHO_SERVER_PROGRAM "'");
  EXPECT_EQ(printed.exit_code, 0);
  EXPECT_THAT(printed.output, ::testing::ContainsRegex("2 +fiber-v1 x1 .*ended before it listened.*Use merge x1"));
}

TEST_F(Tune, MistakesEndItAtOnceWithTheirCause) {
  for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "give the command"},
           {"-- ./server --config=real.yaml", "leave --config out"},
           {"--models=fibre -- true", "\"fibre\" is not one of"},
           {"--service=Greter -- true", "did you mean \"Greeter\"?"},
           {"--html=" + config_ + " -- true", "would overwrite --config"},
           {"-- /no/such/server", "cannot run /no/such/server"},
           {"-- sh -c 'echo no licence; exit 7'", "no licence (exit status 7)"},
           {"--start-timeout=50ms -- sh -c 'sleep 600'", "did not listen"},
           {"--method=SayHelo -- '" ECHO_SERVER_PROGRAM "'", "did you mean \"SayHello\"?"},
           {"--method=/a.B/C --duration=100ms --connections=1 -- '" ECHO_SERVER_PROGRAM "'", "no call succeeded"},
       }) {
    const Printed printed = Run(arguments);
    EXPECT_GE(printed.exit_code, 2) << arguments;
    EXPECT_THAT(printed.output, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace trpc
