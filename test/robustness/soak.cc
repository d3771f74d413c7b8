// soak --seconds=N
//
// On each thread model in turn, callers of every protocol, with and without TLS, load two backends directly and through
// a proxy, while one backend restarts, rude peers come and go, and system calls fail or fall short. Every call must end
// once, with its own reply or an error, and run at most once. Then, with the servers still up, descriptors and memory
// must return to where they were.

#include <fmt/core.h>
#include <gflags/gflags.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "test/robustness/mirror.h"
#include "test/robustness/soak_traffic.h"
#include "test/robustness/socket_faults.h"
#include "test/support/certificates.h"
#include "test/support/rpc.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/task_group.h"

DEFINE_double(seconds, 12, "How long the traffic lasts, over all thread models together");
DEFINE_uint64(seed, 1, "Decides the traffic and the faults");

namespace trpc::test {
namespace {

using std::chrono::milliseconds;

constexpr std::array<const char*, 3> kProtocols = {"trpc", "grpc", "http"};
constexpr MirrorService::Limits kLimits{.delay = std::chrono::seconds(1), .count = 100};
constexpr int kCallersOfEachClient = 3;
// What the libraries beneath set up on first use, and each worker's own caches.
constexpr size_t kMemorySlack = size_t{6} << 20;

// Unary calls go on to the backends.
class Proxy final : public MirrorService {
 public:
  explicit Proxy(Mirror::Client backends) : MirrorService(kLimits), backends_(std::move(backends)) {}

  Status Unary(ServerContext& context, const Note& request, Note& reply) override {
    Result<Note> answer = backends_.Unary(request, context.Child());
    if (answer.ok()) reply = std::move(*answer);
    return answer.status();
  }

 private:
  const Mirror::Client backends_;
};

size_t CountDescriptors() { return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")); }

// Under a sanitizer this is 0, and its leak check stands in.
size_t HeapInUse() {
  const struct mallinfo2 heap = mallinfo2();
  return internal::kSanitized ? 0 : heap.uordblks + heap.hblkhd;
}

class Soak {
 public:
  explicit Soak(ModelKind model) : model_(model), random_(FLAGS_seed + static_cast<uint64_t>(model)) {
    plain_ = StartBackend({});
    secure_ = StartBackend({.ssl = authority_.ServerOptions()});
    restarting_ = StartBackend({.unix_path = restarting_address_.unix_path()});
    both_ = plain_->address()->ToString() + "," + restarting_address_.ToString();
    proxy_ = *App::Create(QuietConfig({}));
    const auto backends = proxy_->Connect<Mirror>({.target = both_, .timeout = {}, .idle_time = milliseconds(300)});
    TRPC_CHECK(proxy_->Serve(std::make_shared<Proxy>(*backends)).ok() && proxy_->Start().ok(),
               "cannot start the proxy");
  }

  void Run(Duration length) {
    const size_t descriptors = CountDescriptors();
    const size_t heap = HeapInUse();

    InjectSocketFaults({.short_per_mille = 100, .failures_per_million = 200, .seed = random_()});
    const int restarts = Load(After(length));
    InjectSocketFaults({});

    TRPC_CHECK(ledger_.begun() == ledger_.succeeded() + ledger_.failed(), "a call never ended");
    TRPC_CHECK(ledger_.succeeded() > 0, "no call succeeded");
    // After a long run the figures printed should be what stays, and not what the pools have yet to trim.
    SleepFor(std::min<Duration>(length / 20, std::chrono::seconds(10)));
    const bool returned =
        Eventually([&] { return CountDescriptors() == descriptors && HeapInUse() <= heap + kMemorySlack; });
    fmt::print(
        "{:14} {:9} calls {:8} streams {:8} errors {:4} restarts ({} late)   descriptors {} -> {}   heap {} -> {} "
        "KiB\n",
        testing::PrintToString(model_), ledger_.begun() - ledger_.streams(), ledger_.streams(), ledger_.failed(),
        restarts, late_stops_, descriptors, CountDescriptors(), heap >> 10, HeapInUse() >> 10);
    std::fflush(stdout);
    TRPC_CHECK(returned, "descriptors or memory did not return");
  }

 private:
  Config QuietConfig(ServiceConfig entry) const {
    entry.protocol = "auto";
    Config config = MakeConfig(model_, std::move(entry));
    config.server.stop_max_wait_time = milliseconds(200);
    config.log.min_level = LogLevel::kCritical;
    return config;
  }

  std::unique_ptr<App> StartBackend(const ServiceConfig& entry) {
    const auto service = std::make_shared<MirrorService>(kLimits, [this](const Note& note) { ledger_.Ran(note.id()); });
    // Listening may meet an injected fault.
    while (true) {
      std::unique_ptr<App> app = *App::Create(QuietConfig(entry));
      if (app->Serve(service).ok() && app->Start().ok()) return app;
    }
  }

  // On a starved machine the workers may get no turn within the short time for a stop.
  void StopRestartingBackend() {
    if (!restarting_->Stop().ok()) ++late_stops_;
    TRPC_CHECK(Eventually([this] { return restarting_->Stop().ok(); }), "a stopped backend's tasks never ended");
    restarting_.reset();
  }

  // Returns the number of restarts.
  int Load(TimePoint end) {
    const std::unique_ptr<App> app =
        *App::Create({.thread_models = {{.model = MakeModel(model_)}}, .log = {.min_level = LogLevel::kCritical}});
    TaskGroup callers(*app->runtime());
    for (const std::string protocol : kProtocols) {
      for (ClientConfig config :
           {ClientConfig{.target = both_}, ClientConfig{.target = proxy_->address()->ToString()},
            ClientConfig{.target = secure_->address()->ToString(), .ssl = authority_.ClientOptions()}}) {
        config.protocol = protocol;
        const Mirror::Client client = *app->Connect<Mirror>(config);
        for (int i = 0; i < kCallersOfEachClient; ++i) {
          callers.Spawn([caller = Caller(client, protocol != "http", ledger_, random_()), end]() mutable {
            while (!HasPassed(end)) caller.Step();
          });
        }
      }
    }
    const std::jthread rude([this, end, random = std::minstd_rand(random_())]() mutable {
      while (!HasPassed(end)) BeRude(*(random() % 2 == 0 ? plain_ : proxy_)->address(), random);
    });
    int restarts = 0;
    for (; !HasPassed(end); ++restarts) {
      SleepFor(milliseconds(200 + random_() % 800));
      StopRestartingBackend();
      SleepFor(milliseconds(random_() % 100));
      restarting_ = StartBackend({.unix_path = restarting_address_.unix_path()});
    }
    TRPC_CHECK(callers.WaitFor(3 * kPatience), "a call hangs");
    return restarts;
  }

  const ModelKind model_;
  std::minstd_rand random_;
  Ledger ledger_;
  const Authority authority_;
  // A path, since another process could take a port while it is free.
  const Address restarting_address_ = *Address::FromUnixPath(authority_.folder().path() + "/backend");
  size_t late_stops_ = 0;
  std::string both_;
  std::unique_ptr<App> plain_;
  std::unique_ptr<App> secure_;
  std::unique_ptr<App> restarting_;
  std::unique_ptr<App> proxy_;
};

}  // namespace
}  // namespace trpc::test

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  const std::chrono::duration<double> each(FLAGS_seconds / trpc::test::kEveryModel.size());
  for (const trpc::test::ModelKind model : trpc::test::kEveryModel) {
    trpc::test::Soak(model).Run(std::chrono::duration_cast<trpc::Duration>(each));
  }
  const trpc::test::InjectedFaults faults = trpc::test::CountInjectedFaults();
  fmt::print("{} short reads and writes, {} failed system calls\n", faults.short_transfers, faults.failures);
}
