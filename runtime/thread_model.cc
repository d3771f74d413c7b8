#include "trpc/runtime/thread_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "trpc/runtime/models/internal/placement.h"

namespace trpc {
namespace {

std::string DescribeCpus(const std::vector<CpuList>& workers) {
  CpuList cpus;
  for (const CpuList& worker : workers) {
    if (worker.empty()) return "on any CPU";
    cpus.insert(cpus.end(), worker.begin(), worker.end());
  }
  std::ranges::sort(cpus);
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  const bool pinned = std::ranges::all_of(workers, [](const CpuList& worker) { return worker.size() == 1; });
  return fmt::format("{} CPU{} {}", pinned ? "pinned to" : "on", cpus.size() == 1 ? "" : "s", FormatCpuList(cpus));
}

// The layout may be a plugin's, which no runtime has checked.
std::string NameOfGroup(const Layout& layout, size_t index) {
  return index < layout.groups.size() ? layout.groups[index].name : "an unknown group";
}

std::string DescribeWork(const Layout& layout, const GroupLayout& group) {
  if (group.handlers) return "polls for " + NameOfGroup(layout, *group.handlers);
  return group.polls ? "polls and runs handlers" : "runs handlers";
}

std::string DescribeVictims(const Layout& layout, const GroupLayout& group) {
  std::map<uint32_t, std::string> names_by_ratio;
  for (const GroupLayout::Victim& victim : group.victims) {
    names_by_ratio[victim.ratio] += " " + NameOfGroup(layout, victim.group);
  }
  std::string text;
  for (const auto& [ratio, names] : names_by_ratio) text += fmt::format("; steals from{} (1 in {})", names, ratio);
  return text;
}

}  // namespace

std::string Describe(const Layout& layout) {
  std::string text = layout.summary.empty() ? "" : layout.summary + "\n";
  for (const GroupLayout& group : layout.groups) {
    text += fmt::format("  {}: {} {}, node {}; {}{}\n", group.name, internal::CountOf(group.workers.size(), "thread"),
                        DescribeCpus(group.workers), group.node, DescribeWork(layout, group),
                        DescribeVictims(layout, group));
  }
  return text;
}

}  // namespace trpc
