#pragma once

// The resolvers whose target is a list such as "10.0.0.1:80(3), [::1]:80, name:80, unix:PATH". A number in parentheses
// is the weight of each address that the item stands for.

#include <functional>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "trpc/naming/resolver.h"

namespace trpc {

// "direct": looks names up once.
class DirectResolver : public Resolver {
 public:
  // Takes one item without its weight, and may block its thread.
  using Lookup = std::function<Result<std::vector<Address>>(std::string_view)>;

  explicit DirectResolver(Lookup lookup = Address::Resolve) : lookup_(std::move(lookup)) {}

  Status CheckTarget(std::string_view target) const override;
  Result<std::unique_ptr<Subscription>> Watch(ResolveRequest request) const override;

 protected:
  const Lookup& lookup() const { return lookup_; }

 private:
  Lookup lookup_;
};

// "domain": looks them up again and again, on a thread for each client. A name that fails keeps its last addresses.
class DomainResolver final : public DirectResolver {
 public:
  using DirectResolver::DirectResolver;

  Result<std::unique_ptr<Subscription>> Watch(ResolveRequest request) const override;
};

}  // namespace trpc
