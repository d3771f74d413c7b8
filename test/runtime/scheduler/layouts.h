#pragma once

#include <cstdint>
#include <memory>

#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/runtime.h"

namespace trpc::test {

// Four groups of one worker on an imagined machine: thread(0) and thread(1) on one node, the others on a second.
inline std::unique_ptr<Runtime> StartOnTwoNodes(uint32_t near_ratio, uint32_t cross_ratio) {
  const FiberModel model(
      {.scheduling_group_size = 1, .work_stealing_ratio = near_ratio, .cross_numa_work_stealing_ratio = cross_ratio});
  Layout layout = *model.Plan({.nodes = {{0, 1}, {2, 3}}});
  for (GroupLayout& group : layout.groups) {
    for (CpuList& cpus : group.workers) cpus.clear();
  }
  return *Runtime::Start(layout);
}

}  // namespace trpc::test
