#include "trpc/runtime/models/fiber.h"

#include <string>
#include <vector>

#include "trpc/runtime/models/internal/placement.h"

namespace trpc {
namespace {

// More workers than this on a node, split evenly, make groups of at least 8.
constexpr size_t kLargestAutomaticGroup = 15;

void AddGroups(const internal::Placement::Node& node, const FiberOptions& options, std::vector<GroupLayout>& groups) {
  const size_t largest = options.scheduling_group_size != 0 ? options.scheduling_group_size : kLargestAutomaticGroup;
  const size_t count = 1 + ((node.threads.size() - 1) / largest);
  const size_t first = groups.size();
  for (size_t i = 0; i < count; ++i) {
    groups.push_back({.name = "fiber" + std::to_string(first + i),
                      .node = node.index,
                      .local_queues = options.fiber_scheduling_name == FiberScheduling::kV2});
  }
  for (size_t i = 0; i < node.threads.size(); ++i) {
    groups[first + (i * count / node.threads.size())].workers.push_back(node.threads[i]);
  }
}

// Each group begins with the one after it, so that thieves do not all descend on the first.
void AddVictims(const FiberOptions& options, std::vector<GroupLayout>& groups) {
  for (size_t thief = 0; thief < groups.size(); ++thief) {
    for (size_t step = 1; step < groups.size(); ++step) {
      const size_t victim = (thief + step) % groups.size();
      const bool near = groups[victim].node == groups[thief].node;
      const uint32_t ratio = near ? options.work_stealing_ratio : options.cross_numa_work_stealing_ratio;
      if (ratio != 0) groups[thief].victims.push_back({.group = victim, .ratio = ratio});
    }
  }
}

}  // namespace

Result<Layout> FiberModel::Plan(const Topology& topology) const {
  if (Status status = internal::CheckStackSize(options_.fiber_stack_size); !status.ok()) return status;
  const Result<internal::Placement> workers = internal::PlaceThreads(
      topology, {.noun = "worker",
                 .count = {"concurrency_hint", options_.concurrency_hint},
                 .cpus = {"fiber_worker_accessible_cpus", options_.fiber_worker_accessible_cpus},
                 .pinned = {"fiber_worker_disallow_cpu_migration", options_.fiber_worker_disallow_cpu_migration},
                 .spread = options_.numa_aware});
  if (!workers.ok()) return workers.status();

  const bool v1 = options_.fiber_scheduling_name == FiberScheduling::kV1;
  Layout layout{.stack_size = options_.fiber_stack_size,
                .summary = (v1 ? "fiber v1, " : "fiber v2, ") + workers->summary};
  for (const internal::Placement::Node& node : workers->nodes) AddGroups(node, options_, layout.groups);
  AddVictims(options_, layout.groups);
  if (layout.groups.size() > 1) layout.summary += " in " + internal::CountOf(layout.groups.size(), "group");
  return layout;
}

}  // namespace trpc
