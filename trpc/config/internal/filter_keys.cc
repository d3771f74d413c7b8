#include "trpc/config/internal/filter_keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>

#include "trpc/config/internal/messages.h"
#include "trpc/filter.h"

namespace trpc::internal {
namespace {

bool Has(const std::vector<std::string>& names, std::string_view name) { return std::ranges::count(names, name) > 0; }

bool HasKeys(FilterFactory& factory) {
  Keys keys;
  factory.Declare(keys);
  return !keys.all().empty();
}

// One section for each filter that has keys.
void DeclareSettings(Keys& keys, FilterSettings& settings, const Plugins& plugins,
                     const std::function<void(Key&)>& refine) {
  using Factory = std::shared_ptr<FilterFactory>;
  for (const std::string& name : plugins.filter_names()) {
    if (!HasKeys(*plugins.NewFilterFactory(name))) continue;
    auto& given = keys.Local<std::optional<Factory>>();
    if (const auto found = settings.find(name); found != settings.end()) given = found->second;
    refine(keys.AddSection(name, given, [name, &settings, &plugins](Keys& own, Factory& factory) {
      if (factory == nullptr) settings[name] = factory = plugins.NewFilterFactory(name);
      factory->Declare(own);
    }));
  }
}

Status NotEmpty(const std::string& name) { return name.empty() ? Invalid("is missing or empty") : Status(); }

void DeclareFlowControl(Keys& keys, FlowControlConfig& flow) {
  keys.Add("service_name", flow.service_name, "The name of a `server.service` entry, or a proto service's full name.")
      .Check([&flow] { return NotEmpty(flow.service_name); });
  keys.Add("service_limiter", flow.service_limiter,
           "For all its methods together: `default(N)`, `seconds(N)`, `smooth(N)`, `concurrency(N)` or "
           "`adaptive(N)`. See [Overload](overload.md).");
  keys.AddSections("func_limiter", flow.func_limiter, [](Keys& entry, FlowControlConfig::MethodLimiter& method) {
    entry.Add("name", method.name, "A method, such as `SayHello`.").Check([&method] { return NotEmpty(method.name); });
    entry.Add("limiter", method.limiter, "As `service_limiter`.");
    entry.Ignore({"window_size"});
  });
  keys.Ignore({"is_report", "window_size"});
}

void DeclareOverloadControl(Keys& keys, Config& config) {
  keys.AddSection("concurrency_limiter",
                  [&config](Keys& limiter) {
                    limiter.Add("max_concurrency", config.overload.max_concurrency, Range{.min = 1},
                                "The most calls at once, in all entries that name this filter together.");
                    limiter.Ignore({"is_report"});
                  })
      .IgnoredIf([&config] { return !IsNamed(config, "concurrency_limiter"); });
  keys.AddSections("flow_control", config.overload.flow_control, DeclareFlowControl).IgnoredIf([&config] {
    return !IsNamed(config, "flow_control");
  });
  for (const std::string_view limiter : {"fiber_limiter", "high_percentile", "throttler", "token_bucket_limiter"}) {
    keys.Refuse(limiter, "this limiter");
  }
}

}  // namespace

bool IsNamed(const Config& config, std::string_view name) {
  const auto names_it = [name](const auto& entry) { return Has(entry.filters, name); };
  return Has(config.server.filters, name) || Has(config.client_filters, name) ||
         std::ranges::any_of(config.server.services, names_it) || std::ranges::any_of(config.clients, names_it);
}

void DeclareFilterNames(Keys& keys, std::vector<std::string>& names, const Plugins& plugins, std::string_view help) {
  keys.Add("filter", names, help).Check([&names, &plugins] {
    const std::vector<std::string> known = plugins.filter_names();
    for (std::string& name : names) {
      const auto found = std::ranges::find(known, Fold(name), Fold);
      if (found == known.end()) return Unsupported(fmt::format("the filter {}; {}", Quote(name), Suggest(name, known)));
      name = *found;
    }
    return Status();
  });
}

void DeclareEntryFilterSettings(Keys& keys, FilterSettings& settings, const std::vector<std::string>& own,
                                const std::vector<std::string>& for_all, const Plugins& plugins) {
  DeclareSettings(keys, settings, plugins, [&own, &for_all](Key& key) {
    key.OnRead([name = Fold(key.name), &own, &for_all] {
      const bool named = std::ranges::count(own, name, Fold) + std::ranges::count(for_all, name, Fold) > 0;
      return named ? Status() : Invalid("would have no effect; also name the filter under \"filter\"");
    });
  });
}

void DeclareFilterPlugins(Keys& keys, Config& config) {
  keys.AddSection("filter", [&config](Keys& filters) {
    filters.CallOthers("filter");
    DeclareSettings(filters, config.filter_settings, config.plugins, [&config](Key& key) {
      key.IgnoredIf([name = key.name, &config] { return !IsNamed(config, name); });
    });
  });
  keys.AddSection("overload_control", [&config](Keys& control) { DeclareOverloadControl(control, config); });
}

}  // namespace trpc::internal
