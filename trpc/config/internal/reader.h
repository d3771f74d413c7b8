#pragma once

#include <functional>
#include <string>
#include <vector>

#include "trpc/config/keys.h"
#include "trpc/config/node.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

// The paths of keys that were accepted but not read.
struct UnreadKeys {
  std::vector<std::string> ignored{};
  std::vector<std::string> left_to_application{};
};

// Fills the declared fields from `node`, in the order of their declaration, and checks them.
Result<UnreadKeys> ReadKeys(const ConfigNode& node, const std::function<void(Keys&)>& declare);

// Checks the values that the fields already have. `place` gives the path that messages begin with.
Status CheckKeys(const ConfigNode& place, const std::function<void(Keys&)>& declare);

}  // namespace trpc::internal
