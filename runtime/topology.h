#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/runtime/result.h"

namespace trpc {

// CPUs by the kernel's numbers, ascending.
using CpuList = std::vector<int>;

// Reads numbers and ranges such as "0-4,6", in any order. Blank text is the empty list.
Result<CpuList> ParseCpuList(std::string_view text);
// The shortest text that ParseCpuList reads as `cpus`.
std::string FormatCpuList(const CpuList& cpus);

// The part of the machine that this process may use.
struct Topology {
  // Reads the NUMA nodes, the process's affinity and its cgroup's quota. A machine described by HWLOC_SYNTHETIC or
  // HWLOC_XMLFILE is taken whole, with neither limit.
  static Result<Topology> Detect();

  // The usable CPUs of all nodes.
  CpuList Cpus() const;

  // The usable CPUs of each NUMA node that has any.
  std::vector<CpuList> nodes{};
  // How many CPUs' worth of time the cgroup allows, if it sets a limit.
  std::optional<double> cpu_quota{};
  // The node where the kernel is running the process. Threads that need only some of the nodes begin with this one, so
  // that the small processes of a machine do not all crowd its first node.
  size_t home_node = 0;
};

}  // namespace trpc
