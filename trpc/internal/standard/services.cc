#include "trpc/internal/standard/services.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/internal/server/server.h"
#include "trpc/internal/standard/health.h"
#include "trpc/internal/standard/protos.h"
#include "trpc/internal/standard/reflection.h"

namespace trpc::internal {
namespace {

bool HasMethodOf(const Router& router, std::string_view service) {
  const std::string prefix = fmt::format("/{}/", service);
  return std::ranges::any_of(router.services(), [&](const auto& served) {
    return std::ranges::any_of(served->service->service_methods(),
                               [&](const Method& method) { return method.path.starts_with(prefix); });
  });
}

}  // namespace

void AddStandardServices(Server& server, const std::shared_ptr<HealthBoard>& health) {
  if (server.protocol().exchanges_messages()) return;
  const Router& router = server.router();
  std::vector<std::string_view> wanted;
  if (server.config().health_service) wanted.push_back(kHealthService);
  if (server.config().reflection) wanted.insert(wanted.end(), kReflectionServices.begin(), kReflectionServices.end());
  std::erase_if(wanted, [&](std::string_view service) { return HasMethodOf(router, service); });

  std::vector<std::string> names(wanted.begin(), wanted.end());
  // Where entries share the address, those of the first that has any.
  std::shared_ptr<const FilterChain<IncomingCall>> filters;
  for (const auto& served : router.services()) {
    names.push_back(served->service->service_name());
    if (filters == nullptr) filters = served->filters;
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  for (const std::string_view name : wanted) {
    if (name == kHealthService) {
      // A prober has no credentials, and a limiter's refusal would pass for ill health.
      server.AddStandard(NewHealthCheck(health, names), nullptr);
      server.AddStandard(NewHealthWatch(health, names), filters);
    } else {
      server.AddStandard(NewReflectionService(name, names), filters);
    }
  }
}

}  // namespace trpc::internal
