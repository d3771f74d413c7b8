#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/config/node.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

inline constexpr size_t kMaxConfigSize = size_t{1} << 20;

// Aliases share the value of their anchor. There are no cycles.
struct YamlValue {
  struct Child {
    std::string key{};  // Empty in a list.
    int line = 0;
    std::shared_ptr<const YamlValue> value{};
  };

  ConfigNode::Kind kind = ConfigNode::Kind::kEmpty;
  std::string text{};
  std::vector<Child> children{};
  // The levels and the bytes that this would have with every alias written out.
  size_t height = 0;
  size_t weight = 0;
};

// Reads one document. Never null.
Result<std::shared_ptr<const YamlValue>> ParseYaml(std::string_view text, std::string_view file);

}  // namespace trpc::internal
