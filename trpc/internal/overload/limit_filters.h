#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/config/overload.h"
#include "trpc/filter.h"

namespace trpc::internal {

// The filter "concurrency_limiter".
class ConcurrencyLimiterFactory final : public FilterFactory {
 public:
  Result<std::shared_ptr<ServerFilter>> MakeServerFilter(const Config& config) const override;
};

// The filter "flow_control".
class FlowControlFactory final : public FilterFactory {
 public:
  Result<std::shared_ptr<ServerFilter>> MakeServerFilter(const Config& config) const override;
};

// A method's path, and the name of the entry that serves it.
struct ServedMethod {
  std::string entry;
  std::string path;
};

// Fails if "flow_control" is switched on and one of its limits covers none of `methods`, as after a typo.
Status CheckLimitsApply(const Config& config, const std::vector<ServedMethod>& methods);

}  // namespace trpc::internal
