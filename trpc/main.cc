#include "trpc/main.h"

#include <fmt/core.h>
#include <gflags/gflags.h>
#include <pthread.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <memory>
#include <string>
#include <thread>
#include <utility>

#include "trpc/config/describe.h"
#include "trpc/internal/exception_text.h"

namespace trpc {
namespace {

// Only Main declares its flags, so a program that does not call it may give the names a use of its own.
template <typename T>
struct Flag {
  Flag(const char* name, const char* help) : registerer(name, help, __FILE__, &value, &default_value) {}

  T value{};
  T default_value{};
  gflags::FlagRegisterer registerer;
};

struct Flags {
  Flag<std::string> config{"config", "The YAML file to read. Without it, the defaults are used."};
  Flag<bool> check_config{"check_config", "Print the resolved config and exit."};
};

[[noreturn]] void ExitWithTasksRunning() {
  std::fflush(nullptr);
  std::quick_exit(EXIT_SUCCESS);
}

// Takes SIGTERM and SIGINT on a thread of its own. They stay blocked afterwards, so that a late one kills nothing.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
    thread_ = std::thread([this] { Watch(); });
  }
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals() {
    closing_ = true;
    pthread_kill(thread_.native_handle(), SIGINT);
    thread_.join();
  }

  void WaitForFirst() { first_.wait(); }

 private:
  // False once this object is being destroyed.
  bool Next() {
    int signal = 0;
    sigwait(&signals_, &signal);
    return !closing_;
  }

  void Watch() {
    if (!Next()) return;
    first_.count_down();
    if (!Next()) return;
    std::fputs("second signal: exiting without waiting for calls in flight\n", stderr);
    ExitWithTasksRunning();
  }

  sigset_t signals_{};
  std::latch first_{1};
  std::atomic<bool> closing_ = false;
  std::thread thread_;
};

Result<Config> ReadConfig(const Flags& flags, Plugins plugins) {
  // An explicit but empty --config is an error, since it is what an unset shell variable leaves.
  if (gflags::GetCommandLineFlagInfoOrDie("config").is_default) return ParseConfig("", "defaults", std::move(plugins));
  return LoadConfig(flags.config.value, std::move(plugins));
}

Status PrintConfig(const Config& config) {
  const Result<std::string> text = DescribeConfig(config);
  if (text.ok()) std::fputs(text->c_str(), stdout);
  return text.status();
}

Status SetUp(App& app, const std::function<Status(App&)>& setup) {
  try {
    return setup(app);
  } catch (...) {
    return {StatusCode::kUnknown, fmt::format("setup threw: {}", internal::CaughtExceptionText())};
  }
}

// The usual soft limit of 1024 is for programs that use select(), and far below max_conn_num.
void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Status Run(const Flags& flags, const std::function<Status(App&)>& setup, Plugins plugins) {
  Result<Config> config = ReadConfig(flags, std::move(plugins));
  if (!config.ok()) return std::move(config).status();
  if (flags.check_config.value) return PrintConfig(*config);

  std::signal(SIGPIPE, SIG_IGN);  // A closed log pipe must not end the server.
  RaiseDescriptorLimit();
  StopSignals signals;
  Result<std::unique_ptr<App>> created = App::Create(*std::move(config));
  if (!created.ok()) return std::move(created).status();
  App& app = **created;
  if (Status status = SetUp(app, setup); !status.ok()) return status;
  if (Status status = app.Start(); !status.ok()) return status;

  signals.WaitForFirst();
  const Status stopped = app.Stop();
  if (!stopped.ok()) app.logger().Warning("{}", stopped.message());
  app.logger().Flush();
  if (!stopped.ok()) ExitWithTasksRunning();
  return {};
}

}  // namespace

int Main(int argc, char** argv, const std::function<Status(App&)>& setup, Plugins plugins) {
  static Flags flags;
  gflags::SetUsageMessage("serves until SIGTERM or SIGINT");
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  const Status status = argc > 1 ? Status(StatusCode::kInvalidArgument,
                                          fmt::format("unexpected argument \"{}\"; write --config=FILE", argv[1]))
                                 : Run(flags, setup, std::move(plugins));
  if (status.ok()) return EXIT_SUCCESS;
  fmt::print(stderr, "{}: {}\n", gflags::ProgramInvocationShortName(), status.message());
  return EXIT_FAILURE;
}

}  // namespace trpc
