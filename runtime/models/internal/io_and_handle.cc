#include "trpc/runtime/models/internal/io_and_handle.h"

#include <algorithm>
#include <string>

#include "trpc/runtime/models/internal/placement.h"

namespace trpc::internal {
namespace {

constexpr size_t kCpusPerIoThread = 4;

Result<Placement> PlaceIoThreads(const Topology& topology, const SeparateOptions& options) {
  CpuList reserved = options.disallow_cpu_migration ? options.handle_cpu_affinitys : CpuList();
  std::ranges::sort(reserved);
  return PlaceThreads(topology, {.noun = "IO thread",
                                 .count = {"io_thread_num", options.io_thread_num},
                                 .cpus_per_thread = options.io_cpu_affinitys.empty() ? kCpusPerIoThread : 1,
                                 .cpus = {"io_cpu_affinitys", options.io_cpu_affinitys},
                                 .pinned = {"disallow_cpu_migration", options.disallow_cpu_migration},
                                 .avoid = std::move(reserved)});
}

Result<Placement> PlaceHandleThreads(const Topology& topology, const SeparateOptions& options, const Placement& io) {
  CpuList taken;
  if (options.disallow_cpu_migration) {
    for (const Placement::Node& node : io.nodes) {
      for (const CpuList& cpus : node.threads) taken.push_back(cpus.front());
    }
    std::ranges::sort(taken);
  }
  return PlaceThreads(topology, {.noun = "handle thread",
                                 .count = {"handle_thread_num", options.handle_thread_num},
                                 .cpus = {"handle_cpu_affinitys", options.handle_cpu_affinitys},
                                 .pinned = {"disallow_cpu_migration", options.disallow_cpu_migration},
                                 .avoid = std::move(taken)});
}

}  // namespace

Result<Layout> PlanIoAndHandleThreads(const Topology& topology, const SeparateOptions& options) {
  if (Status status = CheckStackSize(options.fiber_stack_size); !status.ok()) return status;
  const Result<Placement> io = PlaceIoThreads(topology, options);
  if (!io.ok()) return io.status();
  const Result<Placement> handle = PlaceHandleThreads(topology, options, *io);
  if (!handle.ok()) return handle.status();

  GroupLayout handlers{.name = "handle", .node = handle->nodes.front().index, .polls = false};
  for (const Placement::Node& node : handle->nodes) {
    handlers.workers.insert(handlers.workers.end(), node.threads.begin(), node.threads.end());
  }

  Layout layout{.groups = {std::move(handlers)},
                .stack_size = options.fiber_stack_size,
                .summary = io->summary + " and " + handle->summary};
  for (const Placement::Node& node : io->nodes) {
    for (const CpuList& cpus : node.threads) {
      layout.groups.push_back({.name = "io" + std::to_string(layout.groups.size() - 1),
                               .workers = {cpus},
                               .node = node.index,
                               .handlers = 0});
    }
  }
  return layout;
}

}  // namespace trpc::internal
