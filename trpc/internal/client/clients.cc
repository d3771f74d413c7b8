#include "trpc/internal/client/clients.h"

#include <fmt/core.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>
#include <iterator>
#include <string>
#include <utility>

#include "trpc/app.h"
#include "trpc/config/internal/messages.h"
#include "trpc/internal/client/cluster.h"
#include "trpc/internal/observe/client_observer.h"
#include "trpc/runtime/net/internal/tls/context.h"

namespace trpc::internal {
namespace {

// Adds the methods that the .proto file marks, and refuses a listed one that the service does not have.
Status CompleteIdempotentMethods(std::string_view service_name, std::vector<std::string>& listed) {
  const auto* service =
      google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(std::string(service_name));
  if (service == nullptr) return {};
  std::vector<std::string> names;
  for (int index = 0; index < service->method_count(); ++index) {
    const auto& method = *service->method(index);
    names.emplace_back(method.name());
    if (method.options().idempotency_level() != google::protobuf::MethodOptions::IDEMPOTENCY_UNKNOWN) {
      listed.push_back(fmt::format("/{}/{}", service_name, names.back()));
    }
  }
  for (const std::string& name : listed) {
    if (name == "*" || name.starts_with('/') || std::ranges::count(names, name) > 0) continue;
    return Invalid(
        fmt::format("idempotent_methods: {} has no method {}; {}", service_name, Quote(name), Suggest(name, names)));
  }
  return {};
}

}  // namespace

Result<std::shared_ptr<Cluster>> Clients::Open(App& app, ClientConfig config, std::string_view service_name,
                                               TlsContexts& tls, std::span<Runtime* const> runtimes) {
  if (Status status = CompleteIdempotentMethods(service_name, config.idempotent_methods); !status.ok()) return status;
  const Plugins& plugins = app.config().plugins;
  std::shared_ptr<const Protocol> protocol = plugins.FindProtocol(config.protocol);
  const std::shared_ptr<const Resolver> resolver = plugins.FindResolver(config.selector_name);
  auto context = tls.Open(TlsRole::kClient, config.ssl, protocol->alpn_names());
  if (!context.ok()) return std::move(context).status();
  const ServerConfig& self = app.config().server;
  auto cluster = std::make_shared<Cluster>(std::move(config), fmt::format("trpc.{}.{}", self.app, self.server),
                                           std::move(protocol), *std::move(context), runtimes);
  if (const auto observer = ClientObserver::For(ObserverOf(app.metrics()), cluster->config()))
    cluster->Observe(*observer);

  // Before the handle, which closes the cluster and so tells the subscription to end.
  Entry entry{.cluster = cluster, .subscription = nullptr};
  // The stubs have a count of their own: when it runs out, the connections finish their calls and let go too.
  std::shared_ptr<Cluster> handle(cluster.get(), [cluster](Cluster* /*same*/) mutable {
    std::exchange(cluster, nullptr)->Enter(ClientPhase::kClosing);
  });
  const auto update = [weak = entry.cluster](std::vector<Endpoint> endpoints) {
    if (const std::shared_ptr<Cluster> live = weak.lock()) live->Update(std::move(endpoints));
  };
  Result<std::unique_ptr<Subscription>> subscription =
      resolver->Watch({.app = app, .client = cluster->config(), .update = update, .closed = cluster->closing()});
  if (!subscription.ok()) return std::move(subscription).status();
  entry.subscription = *std::move(subscription);
  if (entry.subscription == nullptr) cluster->FixEndpoints();
  if (!Add(entry)) return Status(StatusCode::kFailedPrecondition, "the App has stopped");
  return handle;
}

bool Clients::Add(Entry& entry) {
  // Destroyed after the lock is released, since a subscription waits for its work to end.
  std::vector<Entry> ended;
  const std::lock_guard lock(mutex_);
  if (closed_) return false;
  if (entries_.size() >= sweep_at_) {
    const auto gone = std::ranges::partition(entries_, [](const Entry& one) { return !one.cluster.expired(); });
    std::ranges::move(gone, std::back_inserter(ended));
    entries_.erase(gone.begin(), gone.end());
    sweep_at_ = 2 * entries_.size();
  }
  entries_.push_back(std::move(entry));
  return true;
}

std::vector<std::shared_ptr<Cluster>> Clients::Live() {
  std::vector<std::shared_ptr<Cluster>> live;
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) {
    if (std::shared_ptr<Cluster> cluster = entry.cluster.lock()) live.push_back(std::move(cluster));
  }
  return live;
}

std::vector<ClientState> Clients::States() {
  std::vector<ClientState> states;
  for (const auto& cluster : Live()) {
    if (!cluster->closing().stop_requested()) states.push_back(cluster->State());
  }
  return states;
}

void Clients::Close(TimePoint deadline) {
  std::unique_lock lock(mutex_);
  closed_ = true;
  lock.unlock();
  const std::vector<std::shared_ptr<Cluster>> clusters = Live();
  for (const auto& cluster : clusters) cluster->Enter(ClientPhase::kClosing);
  for (const auto& cluster : clusters) cluster->WaitUntilClosed(deadline);
  for (const auto& cluster : clusters) cluster->Enter(ClientPhase::kAborting);
  lock.lock();
  const std::vector<Entry> ended = std::exchange(entries_, {});
  lock.unlock();
}

}  // namespace trpc::internal
