#pragma once

#include "trpc/runtime/models/separate.h"

namespace trpc::internal {

// First one group of handle threads that does not poll, then a group for each IO thread that feeds it. How the handle
// threads are scheduled, and the model's name in the summary, are left to the caller.
Result<Layout> PlanIoAndHandleThreads(const Topology& topology, const SeparateOptions& options);

}  // namespace trpc::internal
