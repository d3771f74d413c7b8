#include "trpc/runtime/models/actor.h"

#include "trpc/runtime/models/internal/io_and_handle.h"

namespace trpc {

Result<Layout> ActorModel::Plan(const Topology& topology) const {
  const SeparateOptions threads{.io_thread_num = options_.io_thread_num,
                                .handle_thread_num = options_.handle_thread_num,
                                .io_cpu_affinitys = options_.io_cpu_affinitys,
                                .handle_cpu_affinitys = options_.handle_cpu_affinitys,
                                .disallow_cpu_migration = options_.disallow_cpu_migration,
                                .fiber_stack_size = options_.fiber_stack_size};
  Result<Layout> layout = internal::PlanIoAndHandleThreads(topology, threads);
  if (!layout.ok()) return layout;
  layout->groups.front().name = "actor";
  layout->summary.insert(0, "actor, ");
  return layout;
}

}  // namespace trpc
