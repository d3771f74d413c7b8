#include "trpc/runtime/models/separate.h"

#include "trpc/runtime/models/internal/io_and_handle.h"

namespace trpc {

Result<Layout> SeparateModel::Plan(const Topology& topology) const {
  Result<Layout> layout = internal::PlanIoAndHandleThreads(topology, options_);
  if (!layout.ok()) return layout;
  const bool steal = options_.scheduling_name == SeparateScheduling::kSteal;
  layout->groups.front().local_queues = steal;
  layout->groups.front().sticky = true;
  layout->summary.insert(0, steal ? "separate steal, " : "separate non_steal, ");
  return layout;
}

}  // namespace trpc
