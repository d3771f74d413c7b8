#include "trpc/ctl/bench.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <deque>
#include <future>
#include <string_view>
#include <vector>

#include "trpc/ctl/bench_loop.h"

namespace trpc {
namespace {

using internal::BenchLoop;
using internal::BenchOptions;
using internal::BenchReport;

enum ExitCode : int { kAllSucceeded = 0, kSomeFailed = 1, kBadFlags = 2, kCannotConnect = 3 };

constexpr std::chrono::milliseconds kProgressInterval(500);

std::atomic<bool> interrupted = false;

// The first Ctrl-C ends the run with a report, and a second one ends the process.
void CatchOneInterrupt() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGINT, &action, nullptr);
}

// The usual soft limit is 1,024.
void AllowAllDescriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

Status Connect(const BenchOptions& options, std::deque<BenchLoop>& loops) {
  const Result<std::vector<Address>> addresses = Address::Resolve(options.target);
  if (!addresses.ok()) return addresses.status();
  AllowAllDescriptors();
  for (uint32_t i = 0; i < options.threads; ++i) {
    if (Status status = loops.emplace_back(options, i).Connect(*addresses); !status.ok()) return status;
  }
  return {};
}

// Rewrites one line of the terminal.
void ShowProgress(const BenchOptions& options, const std::deque<BenchLoop>& loops, Duration elapsed) {
  uint64_t succeeded = 0;
  uint64_t failed = 0;
  for (const BenchLoop& loop : loops) {
    succeeded += loop.succeeded();
    failed += loop.failed();
  }
  using Seconds = std::chrono::duration<double>;
  const double seconds = Seconds(elapsed).count();
  fmt::print(stderr, "\r{:.1f} of {:.1f} s: {:.0f} calls/s, {} succeeded, {} failed\x1b[K", seconds,
             Seconds(options.duration).count(), static_cast<double>(succeeded) / seconds, succeeded, failed);
}

BenchReport Run(const BenchOptions& options, std::deque<BenchLoop>& loops) {
  std::promise<TimePoint> go;
  const std::shared_future<TimePoint> start = go.get_future();
  std::vector<std::future<BenchReport>> shares;
  shares.reserve(loops.size());
  for (BenchLoop& loop : loops) {
    shares.push_back(std::async(std::launch::async, [&loop, start] { return loop.Run(start.get(), interrupted); }));
  }
  go.set_value(Clock::now());

  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  BenchReport report;
  for (std::future<BenchReport>& share : shares) {
    while (on_terminal && share.wait_for(kProgressInterval) == std::future_status::timeout) {
      ShowProgress(options, loops, Clock::now() - start.get());
    }
    report.Merge(share.get());
  }
  if (on_terminal) std::fputs("\r\x1b[K", stderr);
  return report;
}

}  // namespace

int RunBench(std::span<char*> args) {
  if (std::ranges::any_of(args, [](std::string_view argument) { return argument == "--help" || argument == "-h"; })) {
    std::fputs(internal::BenchUsage().c_str(), stdout);
    return 0;
  }
  const Result<BenchOptions> options = internal::ParseBenchOptions(args);
  if (!options.ok()) {
    fmt::print(stderr, "trpcctl bench: {}\n`trpcctl bench --help` lists the flags.\n", options.status().message());
    return kBadFlags;
  }
  std::deque<BenchLoop> loops;
  if (const Status status = Connect(*options, loops); !status.ok()) {
    fmt::print(stderr, "trpcctl bench: {}\n", status.message());
    return kCannotConnect;
  }
  CatchOneInterrupt();
  const BenchReport report = Run(*options, loops);
  std::fputs((options->json ? report.ToJson(*options) : report.ToTable(*options)).c_str(), stdout);
  return report.failed == 0 && report.connections_lost == 0 && report.latencies.count() != 0 ? kAllSucceeded
                                                                                             : kSomeFailed;
}

}  // namespace trpc
