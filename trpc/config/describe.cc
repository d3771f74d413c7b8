#include "trpc/config/describe.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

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
    text += Commented("Placement of " + title, absl::StrSplit(Describe(*layout), '\n', absl::SkipEmpty()));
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
