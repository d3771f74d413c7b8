#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string_view>
#include <vector>

#include "trpc/client_state.h"
#include "trpc/config/config.h"
#include "trpc/naming/resolver.h"

namespace trpc {
class Runtime;
}  // namespace trpc

namespace trpc::internal {

class Cluster;
class TlsContexts;

// An App's clients, with their resolvers' background work.
class Clients {
 public:
  // `config` is valid. `service_name` is the proto service's, if there is one. The client closes when the last copy of
  // the result is gone.
  Result<std::shared_ptr<Cluster>> Open(App& app, ClientConfig config, std::string_view service_name, TlsContexts& tls,
                                        std::span<Runtime* const> runtimes);
  // Of those that are open.
  std::vector<ClientState> States();
  // Lets calls finish until `deadline`, and fails the rest. No client opens afterwards.
  void Close(TimePoint deadline);

 private:
  struct Entry {
    std::weak_ptr<Cluster> cluster;
    std::unique_ptr<Subscription> subscription;
  };

  bool Add(Entry& entry);
  std::vector<std::shared_ptr<Cluster>> Live();

  std::mutex mutex_;
  bool closed_ = false;
  std::vector<Entry> entries_;
  size_t sweep_at_ = 0;
};

}  // namespace trpc::internal
