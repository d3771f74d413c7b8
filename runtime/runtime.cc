#include "trpc/runtime/runtime.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trpc/runtime/internal/group.h"
#include "trpc/runtime/internal/watchdog.h"
#include "trpc/runtime/internal/worker.h"
#include "trpc/runtime/models/internal/placement.h"
#include "trpc/runtime/this_task.h"

namespace trpc {
namespace {

using internal::Group;
using internal::Worker;

// What is wrong with one group of the layout, or nothing.
std::string_view FindFault(const Layout& layout, size_t index) {
  const std::vector<GroupLayout>& groups = layout.groups;
  const GroupLayout& group = groups[index];
  if (group.workers.empty()) return "has no workers";
  const auto has_negative = [](const CpuList& cpus) { return !cpus.empty() && std::ranges::min(cpus) < 0; };
  if (std::ranges::any_of(group.workers, has_negative)) return "names a negative CPU";
  if (group.sticky && group.polls && group.workers.size() > 1)
    return "is sticky and polls, so it needs a single worker";
  if (group.handlers && (*group.handlers >= groups.size() || groups[*group.handlers].handlers)) {
    return "must name, as its handlers, another group that runs its own";
  }
  const auto feeds = [index](const GroupLayout& other) { return other.polls && other.handlers == index; };
  if (!group.polls && std::ranges::none_of(groups, feeds)) return "neither polls nor runs a polling group's handlers";
  for (const GroupLayout::Victim& victim : group.victims) {
    if (victim.group >= groups.size() || victim.group == index || victim.ratio == 0) return "has an invalid victim";
    if (groups[victim.group].sticky || group.handlers) return "may not take its victim's tasks";
  }
  return {};
}

Status Validate(const Layout& layout) {
  if (layout.groups.empty()) return {StatusCode::kInvalidArgument, "the thread model has no groups"};
  if (Status status = internal::CheckStackSize(layout.stack_size); !status.ok()) return status;
  for (size_t index = 0; index < layout.groups.size(); ++index) {
    if (const std::string_view fault = FindFault(layout, index); !fault.empty()) {
      return {StatusCode::kInvalidArgument, fmt::format("group \"{}\" {}", layout.groups[index].name, fault)};
    }
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Runtime>> Runtime::Start(const ThreadModel& model, RuntimeOptions options) {
  const Result<Topology> topology = Topology::Detect();
  if (!topology.ok()) return topology.status();
  const Result<Layout> layout = model.Plan(*topology);
  if (!layout.ok()) return layout.status();
  return Start(*layout, std::move(options));
}

Result<std::unique_ptr<Runtime>> Runtime::Start(const Layout& layout, RuntimeOptions options) {
  if (Status status = Validate(layout); !status.ok()) return status;
  std::unique_ptr<Runtime> runtime(new Runtime(std::move(options)));
  if (Status status = runtime->Build(layout); !status.ok()) return status;
  for (const auto& group : runtime->groups_) {
    for (const auto& worker : group->workers()) {
      if (Status status = worker->Start(); !status.ok()) return status;
    }
  }
  if (Status status = runtime->watchdog_->Start(); !status.ok()) return status;
  runtime->started_ = true;
  return runtime;
}

Runtime::Runtime(RuntimeOptions options) : options_(std::move(options)) {}

Status Runtime::Build(const Layout& layout) {
  fibers_ = std::make_unique<internal::FiberStock>(layout.stack_size);
  watchdog_ = std::make_unique<internal::Watchdog>(options_, *fibers_);
  for (const GroupLayout& group : layout.groups) {
    Result<std::unique_ptr<internal::Poller>> poller(std::in_place);
    if (group.polls) poller = internal::Poller::Create();
    if (!poller.ok()) return std::move(poller).status();
    groups_.push_back(std::make_unique<Group>(group, *std::move(poller)));
  }
  for (const auto& group : groups_) group->Link(groups_);
  for (const auto& group : groups_) {
    const bool runs_handlers = &group->handlers() == group.get();
    if (runs_handlers) handler_groups_.push_back(group.get());
    if (group->poller() != nullptr) polling_groups_.push_back(group.get());
    for (size_t index = 0; index < group->concurrency(); ++index) {
      auto worker = std::make_unique<Worker>(*group, index, *fibers_, *watchdog_);
      watchdog_->Add(*worker);
      // A worker that sleeps in a poller cannot be woken by name.
      if (runs_handlers) threads_.push_back(group->poller() ? static_cast<Executor*>(group.get()) : worker.get());
      group->AddWorker(std::move(worker));
    }
  }
  return {};
}

Runtime::~Runtime() {
  if (started_) {
    // An alarm that fires between the first wait and the stop may post a task, which the second wait covers.
    HoldTimersUntilIdle(kNever);
    for (Group* group : polling_groups_) group->timers()->Stop();
    WaitUntilIdle(kNever);
  }
  for (const auto& group : groups_) group->Stop();
  for (const auto& group : groups_) {
    for (const auto& worker : group->workers()) worker->Join();
  }
}

bool Runtime::WaitUntilIdle(TimePoint deadline) {
  const Worker* caller = Worker::Current();
  const auto has_caller = [caller](const auto& group) { return caller != nullptr && &caller->group() == group.get(); };
  TRPC_CHECK(std::ranges::none_of(groups_, has_caller), "a runtime cannot be stopped from one of its own threads");
  constexpr Duration kLongestPause = std::chrono::milliseconds(10);
  for (Duration pause = std::chrono::microseconds(50);; pause = std::min(2 * pause, kLongestPause)) {
    // One look can miss a task that moves from a part not yet seen to one already seen; two that agree cannot.
    if (const std::optional<uint64_t> progress = ProgressIfIdle(); progress && progress == ProgressIfIdle())
      return true;
    if (HasPassed(deadline)) return false;
    SleepFor(pause);
  }
}

bool Runtime::Drain(TimePoint deadline) {
  const bool idle = HoldTimersUntilIdle(deadline);
  HoldTimers(false);
  return idle;
}

bool Runtime::HoldTimersUntilIdle(TimePoint deadline) {
  // Tasks may be waiting for a Timer, so the Timers get every other turn. The turns grow until one outlasts their runs.
  for (Duration turn = std::chrono::milliseconds(10);; turn *= 2) {
    HoldTimers(true);
    if (WaitUntilIdle(std::min(After(turn), deadline))) return true;
    if (HasPassed(deadline)) return false;
    HoldTimers(false);
    WaitUntilIdle(std::min(After(turn), deadline));
  }
}

void Runtime::HoldTimers(bool held) {
  for (Group* group : polling_groups_) group->timers()->Hold(held);
}

std::optional<uint64_t> Runtime::ProgressIfIdle() const {
  uint64_t progress = 0;
  int64_t holds = 0;
  for (const auto& group : groups_) {
    holds -= group->released_outside();
    if (!group->queue().empty()) return std::nullopt;
    for (const auto& worker : group->workers()) {
      if (!worker->idle()) return std::nullopt;
      progress += worker->progress();
      holds += worker->holds();
    }
  }
  return holds == 0 ? std::optional(progress) : std::nullopt;
}

bool Runtime::has_named_threads() const {
  return std::ranges::all_of(handler_groups_, [](const Group* group) { return group->layout().sticky; });
}

void Runtime::Post(Task& task) { GroupForCaller().Post(task); }

const std::shared_ptr<internal::TimerQueue>& Runtime::timers() { return GroupForCaller().timers(); }

Group& Runtime::GroupForCaller() {
  if (handler_groups_.size() == 1) return *handler_groups_.front();
  if (const auto own = std::ranges::find(handler_groups_, Executor::Current()); own != handler_groups_.end()) {
    return **own;
  }
  return *handler_groups_[next_group_.fetch_add(1, std::memory_order_relaxed) % handler_groups_.size()];
}

}  // namespace trpc
