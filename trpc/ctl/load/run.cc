#include "trpc/ctl/load/run.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <future>
#include <vector>

#include "trpc/ctl/load/loop.h"
#include "trpc/ctl/text.h"

namespace trpc::ctl {
namespace {

constexpr std::chrono::milliseconds kProgressInterval(250);

std::atomic<bool> interrupted = false;

void Show(std::string_view label, const LoadPlan& plan, const std::deque<Loop>& loops, Duration elapsed) {
  if (elapsed <= plan.warmup) {
    ShowProgress(fmt::format("{}warming up", label));
    return;
  }
  uint64_t succeeded = 0;
  uint64_t failed = 0;
  for (const Loop& loop : loops) {
    succeeded += loop.succeeded();
    failed += loop.failed();
  }
  ShowProgress(fmt::format("{}{:.1f} of {:.1f} s, {} succeeded, {} failed", label, Seconds(elapsed - plan.warmup),
                           Seconds(plan.duration), succeeded, failed));
}

}  // namespace

void PrepareForRuns() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // The usual soft limit is 1,024.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

bool Interrupted() { return interrupted; }

Result<Outcome> RunLoad(const LoadPlan& plan, uint32_t rate, std::string_view label) {
  const Result<Route> route = Route::Find(plan.target);
  if (!route.ok()) return route.status();
  std::deque<Loop> loops;
  for (uint32_t i = 0; i < plan.threads; ++i) {
    if (Status status = loops.emplace_back(plan, rate, i).Connect(*route); !status.ok()) return status;
  }

  std::promise<TimePoint> go;
  const std::shared_future<TimePoint> begin = go.get_future();
  std::vector<std::future<Tally>> shares;
  shares.reserve(loops.size());
  for (Loop& loop : loops) {
    shares.push_back(std::async(std::launch::async, [&loop, begin] { return loop.Run(begin.get(), interrupted); }));
  }
  go.set_value(Clock::now());

  std::vector<Tally> tallies;
  for (std::future<Tally>& share : shares) {
    while (share.wait_for(kProgressInterval) == std::future_status::timeout)
      Show(label, plan, loops, Clock::now() - begin.get());
    tallies.push_back(share.get());
  }
  ShowProgress("");
  return Outcome(plan, rate, tallies);
}

}  // namespace trpc::ctl
