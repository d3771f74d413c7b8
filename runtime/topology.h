#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "trpc/runtime/result.h"

namespace trpc {

// CPUs by the kernel's numbers, ascending.
using CpuList = std::vector<int>;

// The part of the machine that this process may use.
struct Topology {
  // Reads the NUMA nodes, the process's affinity and its cgroup's quota.
  static Result<Topology> Detect();

  // The usable CPUs of each NUMA node that has any.
  std::vector<CpuList> nodes{};
  // How many CPUs' worth of time the cgroup allows, if it sets a limit.
  std::optional<double> cpu_quota{};
};

}  // namespace trpc
