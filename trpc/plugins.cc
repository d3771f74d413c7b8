#include "trpc/plugins.h"

#include <algorithm>

#include "trpc/codec/auto/protocol.h"
#include "trpc/codec/grpc/protocol.h"
#include "trpc/codec/http/protocol.h"
#include "trpc/codec/tlv/protocol.h"
#include "trpc/codec/trpc/protocol.h"
#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/schema.h"
#include "trpc/filters/bearer_token.h"
#include "trpc/internal/overload/limit_filters.h"
#include "trpc/naming/etcd.h"
#include "trpc/naming/host_resolvers.h"
#include "trpc/runtime/check.h"

namespace trpc {
namespace {

template <typename Map>
std::vector<std::string> NamesOf(const Map& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& [name, plugin] : map) names.push_back(name);
  return names;
}

template <typename Map>
typename Map::mapped_type FindInAnyCase(const Map& map, std::string_view name) {
  const auto found =
      std::ranges::find(map, internal::Fold(name), [](const auto& entry) { return internal::Fold(entry.first); });
  return found == map.end() ? nullptr : found->second;
}

class GivenFilters final : public FilterFactory {
 public:
  GivenFilters(std::shared_ptr<ServerFilter> server, std::shared_ptr<ClientFilter> client)
      : server_(std::move(server)), client_(std::move(client)) {}

  Result<std::shared_ptr<ServerFilter>> MakeServerFilter(const Config& config) const override {
    return server_ != nullptr ? server_ : FilterFactory::MakeServerFilter(config);
  }
  Result<std::shared_ptr<ClientFilter>> MakeClientFilter(const Config& config) const override {
    return client_ != nullptr ? client_ : FilterFactory::MakeClientFilter(config);
  }

 private:
  std::shared_ptr<ServerFilter> server_;
  std::shared_ptr<ClientFilter> client_;
};

// A name under which tRPC-Cpp switches on what every client here does.
class BuiltIntoClients : public FilterFactory {
  Result<std::shared_ptr<ClientFilter>> MakeClientFilter(const Config& /*config*/) const override { return nullptr; }
};

// A name under which tRPC-Cpp switches on what the App does here for all calls, beneath the filters.
class BuiltIntoCalls final : public BuiltIntoClients {
  Result<std::shared_ptr<ServerFilter>> MakeServerFilter(const Config& /*config*/) const override { return nullptr; }
};

}  // namespace

Plugins::Plugins() {
  AddProtocol("trpc", std::make_shared<TrpcProtocol>());
  AddProtocol("grpc", std::make_shared<GrpcProtocol>());
  AddProtocol("http", std::make_shared<HttpProtocol>());
  AddProtocol("trpc_over_http", std::make_shared<HttpProtocol>());
  AddProtocol("auto", std::make_shared<AutoProtocol>());
  AddProtocol("tlv", std::make_shared<TlvProtocol>(TlvFraming::kIdLengthBigEndian));
  AddProtocol("ltv_little_endian", std::make_shared<TlvProtocol>(TlvFraming::kLengthIdLittleEndian));
  internal::AddBuiltInThreadModels(*this);
  AddResolver("direct", std::make_shared<DirectResolver>());
  AddResolver("domain", std::make_shared<DomainResolver>());
  const auto etcd = std::make_shared<EtcdNaming>();
  AddResolver("etcd", etcd);
  AddRegistry("etcd", etcd);
  AddFilter<BearerTokenFactory>("bearer_token");
  AddFilter<internal::ConcurrencyLimiterFactory>("concurrency_limiter");
  AddFilter<internal::FlowControlFactory>("flow_control");
  AddFilter<BuiltIntoClients>("retry_hedging_limit");
  AddFilter<BuiltIntoCalls>("prometheus");
  AddFilter<BuiltIntoCalls>("opentelemetry");
}

Plugins& Plugins::AddProtocol(std::string name, std::shared_ptr<const Protocol> protocol) {
  TRPC_CHECK(protocol != nullptr, "a protocol plugin is null");
  protocols_[std::move(name)] = std::move(protocol);
  return *this;
}

Plugins& Plugins::AddFilter(std::string name, std::shared_ptr<ServerFilter> server,
                            std::shared_ptr<ClientFilter> client) {
  TRPC_CHECK(server != nullptr || client != nullptr, "a filter plugin is null");
  return AddFilter<GivenFilters>(std::move(name), std::move(server), std::move(client));
}

Plugins& Plugins::AddFilter(std::string name, std::shared_ptr<ClientFilter> client) {
  return AddFilter(std::move(name), nullptr, std::move(client));
}

Plugins& Plugins::AddResolver(std::string name, std::shared_ptr<const Resolver> resolver) {
  TRPC_CHECK(resolver != nullptr, "a resolver plugin is null");
  resolvers_[std::move(name)] = std::move(resolver);
  return *this;
}

Plugins& Plugins::AddRegistry(std::string name, std::shared_ptr<const Registry> registry) {
  TRPC_CHECK(registry != nullptr, "a registry plugin is null");
  registries_[std::move(name)] = std::move(registry);
  return *this;
}

std::shared_ptr<const Protocol> Plugins::FindProtocol(std::string_view name) const {
  return FindInAnyCase(protocols_, name);
}

std::shared_ptr<const Resolver> Plugins::FindResolver(std::string_view name) const {
  return FindInAnyCase(resolvers_, name);
}

std::shared_ptr<const Registry> Plugins::FindRegistry(std::string_view name) const {
  return FindInAnyCase(registries_, name);
}

std::unique_ptr<ThreadModelFactory> Plugins::NewThreadModelFactory(std::string_view name) const {
  const auto found = thread_models_.find(name);
  return found == thread_models_.end() ? nullptr : found->second();
}

std::shared_ptr<FilterFactory> Plugins::NewFilterFactory(std::string_view name) const {
  const auto found = filters_.find(name);
  return found == filters_.end() ? nullptr : found->second();
}

std::vector<std::string> Plugins::filter_names() const { return NamesOf(filters_); }

std::vector<std::string> Plugins::resolver_names() const { return NamesOf(resolvers_); }

std::vector<std::string> Plugins::registry_names() const { return NamesOf(registries_); }

std::vector<std::string> Plugins::protocol_names() const { return NamesOf(protocols_); }

std::vector<std::string> Plugins::thread_model_names() const { return NamesOf(thread_models_); }

}  // namespace trpc
