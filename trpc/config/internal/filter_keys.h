#pragma once

// The keys that name filters and set them up.

#include <string>
#include <vector>

#include "trpc/config/config.h"
#include "trpc/config/keys.h"

namespace trpc::internal {

// Whether any `filter` list has that filter.
bool IsNamed(const Config& config, std::string_view name);

// `filter`. Where it is for all entries, declare it before them.
void DeclareFilterNames(Keys& keys, std::vector<std::string>& names, const Plugins& plugins, std::string_view help);
// Inside an entry's `filter_config`. `own` and `for_all` are the two lists that may name its filters.
void DeclareEntryFilterSettings(Keys& keys, FilterSettings& settings, const std::vector<std::string>& own,
                                const std::vector<std::string>& for_all, const Plugins& plugins);
// Inside `plugins`.
void DeclareFilterPlugins(Keys& keys, Config& config);

}  // namespace trpc::internal
