#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "trpc/runtime/thread_model.h"

namespace trpc {

enum class FiberScheduling : uint8_t {
  kV1,  // One queue per group.
  kV2,  // Also a queue per worker.
};

// Each option is named as its YAML key is.
struct FiberOptions {
  // How many workers. 0 is one per CPU that the affinity and the cgroup quota allow.
  size_t concurrency_hint = 0;
  // The most workers in a group. 0 is a group per NUMA node, split into groups of 8 to 15 if it has more.
  size_t scheduling_group_size = 0;
  FiberScheduling fiber_scheduling_name = FiberScheduling::kV2;
  // Whether to spread the workers over all NUMA nodes even when fewer nodes could hold them.
  bool numa_aware = false;
  // A worker looks at the other groups of its node once in this many times of running dry. 0 is never.
  uint32_t work_stealing_ratio = 16;
  // The same for the groups of other nodes.
  uint32_t cross_numa_work_stealing_ratio = 0;
  // Empty for all that the process may use.
  CpuList fiber_worker_accessible_cpus{};
  // Whether each worker is pinned to a CPU of its own.
  bool fiber_worker_disallow_cpu_migration = false;
  size_t fiber_stack_size = Layout::kDefaultStackSize;
};

// Workers in scheduling groups. Any idle worker of a group polls its connections, and a task resumes on any worker.
class FiberModel final : public ThreadModel {
 public:
  explicit FiberModel(FiberOptions options = {}) : options_(std::move(options)) {}

  Result<Layout> Plan(const Topology& topology) const override;
  const FiberOptions& options() const { return options_; }

 private:
  FiberOptions options_;
};

}  // namespace trpc
