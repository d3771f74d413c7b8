#pragma once

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/runtime/result.h"

namespace trpc::internal {

inline std::string_view LastPart(std::string_view name) { return name.substr(name.rfind('.') + 1); }

// The index of the entry for a service, by the rule that App describes. `section` is for the message.
template <typename Entry>
Result<size_t> FindEntry(const std::vector<Entry>& entries, std::string_view section, std::string_view service_name,
                         std::string_view name) {
  const std::string_view wanted = name.empty() ? service_name : name;
  std::vector<size_t> by_last_part;
  std::vector<std::string> names;
  for (size_t index = 0; index < entries.size(); ++index) {
    if (entries[index].name == wanted) return index;
    if (LastPart(entries[index].name) == LastPart(wanted)) by_last_part.push_back(index);
    names.push_back(fmt::format("\"{}\"", entries[index].name));
  }
  if (name.empty() && by_last_part.size() == 1) return by_last_part.front();
  if (name.empty() && entries.size() == 1) return size_t{0};
  return Status(StatusCode::kNotFound, fmt::format("{} has no entry named \"{}\"; it has {}", section, wanted,
                                                   names.empty() ? "none" : absl::StrJoin(names, ", ")));
}

}  // namespace trpc::internal
