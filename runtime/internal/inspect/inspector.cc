#include "trpc/runtime/internal/inspect/inspector.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "trpc/runtime/internal/group.h"
#include "trpc/runtime/internal/inspect/cpu_time.h"
#include "trpc/runtime/internal/inspect/fiber_copy.h"
#include "trpc/runtime/internal/watchdog.h"
#include "trpc/runtime/internal/worker.h"
#include "trpc/runtime/runtime.h"

namespace trpc::internal {

std::vector<WorkerReport> Inspector::Workers() const {
  std::vector<WorkerReport> reports;
  for (const auto& group : runtime_.groups_) {
    for (const auto& worker : group->workers()) {
      const char* label = worker->fibers().label();
      const pid_t thread = worker->thread_id();
      reports.push_back({.name = worker->name(),
                         .thread_id = thread,
                         .runs_handlers = &group->handlers() == group.get(),
                         .asleep = worker->state() != Worker::State::kAwake,
                         .label = label != nullptr ? label : "",
                         .stuck_for = runtime_.watchdog_->TimeInTask(*worker),
                         .queued = worker->queued(),
                         .tasks = worker->progress(),
                         .stolen = worker->stolen(),
                         .time_asleep = worker->time_asleep(),
                         .cpu_time = thread != 0 ? ReadCpuClock(CpuClockOf(thread)) : Duration()});
    }
  }
  return reports;
}

size_t Inspector::QueuedInGroups() const {
  size_t queued = 0;
  for (const auto& group : runtime_.groups_) queued += group->queue().size();
  return queued;
}

std::vector<WaitingTasks> Inspector::Waiting(Duration allowed) const {
  const TimePoint now = CoarseNow();
  const TimePoint walk_until = After(allowed);
  absl::flat_hash_map<std::pair<const char*, std::vector<void*>>, WaitingTasks> places;
  FiberCopy copy;
  runtime_.fibers_->ForEachParked([&](const Fiber& fiber) {
    if (!copy.Take(fiber, /*with_stack=*/!HasPassed(walk_until))) return;
    WaitingTasks& tasks = places[{copy.label(), copy.Unwind()}];
    const Duration waited = std::max(now - copy.parked_at(), Duration());
    if (tasks.count++ == 0 || waited > tasks.longest) {
      tasks.longest = waited;
      tasks.trace_id = copy.trace_id();
    }
  });
  std::vector<WaitingTasks> all;
  for (auto& [place, tasks] : places) {
    if (place.first != nullptr) tasks.label = place.first;
    tasks.frames = place.second;
    all.push_back(std::move(tasks));
  }
  std::ranges::sort(all, std::greater(), [](const auto& tasks) { return std::pair(tasks.count, tasks.longest); });
  return all;
}

}  // namespace trpc::internal
