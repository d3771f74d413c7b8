#include "trpc/config/describe.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/schema.h"
#include "trpc/config/internal/writer.h"
#include "trpc/internal/filter/filter_set.h"

namespace trpc {
namespace {

std::string Commented(std::string_view title, const std::vector<std::string>& lines) {
  if (lines.empty()) return "";
  std::string text = fmt::format("\n# {}:\n", title);
  for (const std::string& line : lines) text += fmt::format("#   {}\n", line);
  return text;
}

std::string DescribeCpus(const std::vector<CpuList>& workers) {
  const auto describe = [](const CpuList& cpus) { return cpus.empty() ? "any" : FormatCpuList(cpus); };
  if (workers.empty()) return "none";
  if (std::ranges::count(workers, workers.front()) == std::ssize(workers)) return describe(workers.front());
  std::string text;
  for (const CpuList& cpus : workers) text += (text.empty() ? "" : " | ") + describe(cpus);
  return text;
}

std::string DescribeGroup(const GroupLayout& group, const Layout& layout) {
  const auto name_of = [&layout](size_t index) {
    return index < layout.groups.size() ? layout.groups[index].name : "an unknown group";
  };
  std::string text = fmt::format("{}: {} thread{} on node {}, CPUs {}; ", group.name, group.workers.size(),
                                 group.workers.size() == 1 ? "" : "s", group.node, DescribeCpus(group.workers));
  if (group.handlers) {
    text += fmt::format("polls for {}", name_of(*group.handlers));
  } else {
    text += group.polls ? "polls and runs handlers" : "runs handlers";
  }
  std::vector<std::string> victims;
  victims.reserve(group.victims.size());
  for (const GroupLayout::Victim& victim : group.victims) {
    victims.push_back(fmt::format("{} (1 in {})", name_of(victim.group), victim.ratio));
  }
  return victims.empty() ? text : fmt::format("{}; steals from {}", text, internal::Join(victims));
}

}  // namespace

Result<std::string> DescribeConfig(const Config& config, const Topology& topology) {
  if (Status status = Validate(config); !status.ok()) return status;
  if (Status status = internal::FilterSet(config, Logger()).MakeAll(); !status.ok()) return status;
  Config copy = config;
  std::string text = internal::WriteYaml([&copy](Keys& keys) { internal::DeclareConfig(keys, copy); });
  text += Commented("Accepted with no effect", config.ineffective_keys);
  text += Commented("Unchecked, for the application to read", config.unchecked_keys);
  for (const ThreadModelConfig& instance : config.thread_models) {
    const std::string title = fmt::format("thread model {}", internal::Quote(instance.instance_name));
    Result<Layout> layout = instance.model->Plan(topology);
    if (!layout.ok()) return internal::At(instance.origin, std::move(layout).status().WithContext(title));
    std::vector<std::string> groups;
    for (const GroupLayout& group : layout->groups) groups.push_back(DescribeGroup(group, *layout));
    text += Commented("Placement of " + title, groups);
  }
  return text;
}

Result<std::string> DescribeConfig(const Config& config) {
  const Result<Topology> topology = Topology::Detect();
  if (!topology.ok()) return topology.status();
  return DescribeConfig(config, *topology);
}

std::string DescribeKeys(Plugins plugins) {
  Config config{.plugins = std::move(plugins)};
  return internal::WriteReference([&config](Keys& keys) { internal::DeclareConfig(keys, config); });
}

}  // namespace trpc
