#include "trpc/runtime/topology.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <utility>

#include "trpc/runtime/internal/cgroup.h"
#include "trpc/runtime/internal/last_error.h"

namespace trpc {
namespace {

// Linux cannot be built for more CPUs than this.
constexpr unsigned kCpuLimit = 8192;

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap MakeBitmap() {
  Bitmap bitmap(hwloc_bitmap_alloc(), &hwloc_bitmap_free);
  TRPC_CHECK(bitmap != nullptr, "out of memory");
  return bitmap;
}

CpuList ToCpuList(const Bitmap& bitmap) {
  CpuList cpus;
  for (int cpu = hwloc_bitmap_first(bitmap.get()); cpu >= 0; cpu = hwloc_bitmap_next(bitmap.get(), cpu)) {
    cpus.push_back(cpu);
  }
  return cpus;
}

std::optional<unsigned> ParseCpu(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  unsigned cpu = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), cpu);
  if (error != std::errc() || end != text.end() || cpu >= kCpuLimit) return std::nullopt;
  return cpu;
}

Status BadCpuItem(absl::string_view item, std::string_view cause) {
  constexpr size_t kMostQuoted = 40;
  return {StatusCode::kInvalidArgument, fmt::format(R"("{}" {}; a CPU list looks like "0-4,6")",
                                                    absl::CHexEscape(item.substr(0, kMostQuoted)), cause)};
}

// A CPU may be local to several nodes, such as its own memory and a machine-wide expander. The narrowest is its own.
unsigned NodeOf(hwloc_topology_t machine, int cpu) {
  const hwloc_obj* nearest = nullptr;
  for (hwloc_obj_t node = nullptr; (node = hwloc_get_next_obj_by_type(machine, HWLOC_OBJ_NUMANODE, node)) != nullptr;) {
    if (hwloc_bitmap_isset(node->cpuset, static_cast<unsigned>(cpu)) == 0) continue;
    if (nearest == nullptr || hwloc_bitmap_weight(node->cpuset) < hwloc_bitmap_weight(nearest->cpuset)) nearest = node;
  }
  return nearest != nullptr ? nearest->logical_index : 0;
}

Status DetectionError(std::string_view action) {
  return Status::FromErrno(StatusCode::kInternal, action, internal::LastError());
}

}  // namespace

Result<CpuList> ParseCpuList(std::string_view text) {
  const absl::string_view items(text.data(), text.size());
  if (absl::StripAsciiWhitespace(items).empty()) return CpuList();
  const Bitmap cpus = MakeBitmap();
  for (const absl::string_view item : absl::StrSplit(items, ',')) {
    const size_t dash = item.find('-');
    const std::optional<unsigned> first = ParseCpu(item.substr(0, dash));
    const std::optional<unsigned> last = dash == absl::string_view::npos ? first : ParseCpu(item.substr(dash + 1));
    if (!first || !last) return BadCpuItem(item, fmt::format("is not a CPU or range within 0-{}", kCpuLimit - 1));
    if (*first > *last) return BadCpuItem(item, "runs backwards");
    hwloc_bitmap_set_range(cpus.get(), *first, static_cast<int>(*last));
  }
  return ToCpuList(cpus);
}

std::string FormatCpuList(const CpuList& cpus) {
  std::string text;
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] - 1 == cpus[last]) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", cpus[first]);
    if (last != first) text += fmt::format("-{}", cpus[last]);
  }
  return text;
}

Result<Topology> Topology::Detect() {
  hwloc_topology_t machine = nullptr;
  if (hwloc_topology_init(&machine) != 0) return DetectionError("start hwloc");
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> owner(machine, &hwloc_topology_destroy);

  // Only nodes and CPUs matter, and devices are left out by default. The affinity already reflects the cpuset cgroup,
  // whose limit on memory would otherwise hide the nodes of CPUs that the process may use.
  constexpr auto kFlags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING |
                          HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS |
                          HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
  if (hwloc_topology_set_flags(machine, kFlags) != 0 ||
      hwloc_topology_set_cache_types_filter(machine, HWLOC_TYPE_FILTER_KEEP_NONE) != 0 ||
      hwloc_topology_load(machine) != 0) {
    return DetectionError("read the machine's topology");
  }

  // The main thread's affinity, since the caller may be a pinned worker.
  const Bitmap usable = MakeBitmap();
  const Bitmap current = MakeBitmap();
  if (hwloc_get_proc_cpubind(machine, getpid(), usable.get(), HWLOC_CPUBIND_THREAD) != 0 ||
      hwloc_get_last_cpu_location(machine, current.get(), HWLOC_CPUBIND_THREAD) != 0) {
    return DetectionError("read the process's CPU affinity");
  }

  std::map<unsigned, CpuList> nodes;
  for (const int cpu : ToCpuList(usable)) nodes[NodeOf(machine, cpu)].push_back(cpu);
  const unsigned home = NodeOf(machine, hwloc_bitmap_first(current.get()));

  Topology topology;
  for (auto& [node, cpus] : nodes) {
    if (node == home) topology.home_node = topology.nodes.size();
    topology.nodes.push_back(std::move(cpus));
  }
  if (hwloc_topology_is_thissystem(machine) != 0) topology.cpu_quota = internal::ReadCpuQuota();
  return topology;
}

CpuList Topology::Cpus() const {
  CpuList cpus;
  for (const CpuList& node : nodes) cpus.insert(cpus.end(), node.begin(), node.end());
  std::ranges::sort(cpus);
  return cpus;
}

}  // namespace trpc
