#include "trpc/runtime/models/merge.h"

#include <string>

#include "trpc/runtime/models/internal/placement.h"

namespace trpc {

Result<Layout> MergeModel::Plan(const Topology& topology) const {
  if (Status status = internal::CheckStackSize(options_.fiber_stack_size); !status.ok()) return status;
  const Result<internal::Placement> threads =
      internal::PlaceThreads(topology, {.noun = "thread",
                                        .count = {"io_thread_num", options_.io_thread_num},
                                        .cpus = {"io_cpu_affinitys", options_.io_cpu_affinitys},
                                        .pinned = {"disallow_cpu_migration", options_.disallow_cpu_migration},
                                        .spread = true});
  if (!threads.ok()) return threads.status();

  Layout layout{.stack_size = options_.fiber_stack_size, .summary = "merge, " + threads->summary};
  for (const internal::Placement::Node& node : threads->nodes) {
    for (const CpuList& cpus : node.threads) {
      layout.groups.push_back({.name = "merge" + std::to_string(layout.groups.size()),
                               .workers = {cpus},
                               .node = node.index,
                               .sticky = true});
    }
  }
  return layout;
}

}  // namespace trpc
