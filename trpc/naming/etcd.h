#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>

#include "trpc/naming/host_resolvers.h"
#include "trpc/naming/registry.h"
#include "trpc/naming/resolver.h"

namespace trpc {

namespace internal {
class EtcdSession;
}  // namespace internal

// "etcd", as a registry and as a resolver whose target is a registered name. Config::etcd has its settings.
class EtcdNaming final : public Registry, public Resolver {
 public:
  // `lookup` is for the addresses that instances have registered.
  explicit EtcdNaming(DirectResolver::Lookup lookup = Address::Resolve) : lookup_(std::move(lookup)) {}

  Result<std::unique_ptr<Registration>> Register(App& app, const ServiceInstance& instance) const override;
  Status CheckTarget(std::string_view target) const override;
  Result<std::unique_ptr<Subscription>> Watch(ResolveRequest request) const override;

 private:
  // An App's registrations and subscriptions share one, which ends with the last of them.
  Result<std::shared_ptr<internal::EtcdSession>> SessionOf(const App& app) const;

  const DirectResolver::Lookup lookup_;
  mutable std::mutex mutex_;
  mutable std::map<const App*, std::weak_ptr<internal::EtcdSession>> sessions_;
};

}  // namespace trpc
