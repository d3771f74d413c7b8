#pragma once

#include <functional>
#include <string>

#include "trpc/config/keys.h"

namespace trpc::internal {

// The declared fields as YAML that reads back to the same values.
std::string WriteYaml(const std::function<void(Keys&)>& declare);

// A Markdown table for each top-level section and each list, with the fields' values as the defaults. Adds an entry to
// every list and optional section.
std::string WriteReference(const std::function<void(Keys&)>& declare);

}  // namespace trpc::internal
