#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "trpc/codec/codec.h"
#include "trpc/config/config.h"
#include "trpc/internal/server/dispatcher.h"
#include "trpc/internal/server/router.h"
#include "trpc/runtime/net/internal/listener.h"
#include "trpc/runtime/runtime.h"

namespace trpc::internal {

class MemoryBudget;
class ServerConnection;
class TlsContext;
class TlsContexts;
struct ConnectionsReport;

// One `server.service` entry: its listener, its services and its connections. It must be kept until its runtime is
// idle.
class Server {
 public:
  enum class Phase : uint8_t {
    kServing,
    // New calls are refused, and connections close when they have none left.
    kDraining,
    // Connections close at once and their calls are cancelled.
    kAborting,
  };

  // `serial_services` makes Dispatch::kService the default.
  Server(ServiceConfig config, std::shared_ptr<const Protocol> protocol, Runtime& runtime, bool serial_services,
         MemoryBudget& memory);

  Status Add(std::shared_ptr<Service> service, ServeOptions options,
             std::shared_ptr<const FilterChain<IncomingCall>> filters);
  // For the framework's own services, whose calls keep no order and whose methods have no other handler.
  void AddStandard(std::shared_ptr<Service> service, std::shared_ptr<const FilterChain<IncomingCall>> filters);
  // Takes the address, so that all of an App's servers can have theirs before any accepts.
  Status Bind(TlsContexts& tls);
  // Gives the address up again, instead of accepting.
  void Unbind();
  // After the last Add, and before Accept.
  void Observe(Observer& observer) { router_.Observe(observer, config_); }
  void Accept();
  void Enter(Phase phase);
  // Whether the listener and every connection were closed, with their handlers and hooks ended, by `deadline`.
  bool WaitUntilEmpty(TimePoint deadline);

  // For any thread. It waits for no worker.
  ConnectionsReport ReportConnections(size_t most) const;

  const ServiceConfig& config() const { return config_; }
  const Protocol& protocol() const { return *protocol_; }
  const Router& router() const { return router_; }
  Dispatcher& dispatcher() { return dispatcher_; }
  MemoryBudget& memory() const { return memory_; }
  const Runtime& runtime() const { return runtime_; }
  const Logger& logger() const { return runtime_.options().logger; }
  // Once bound.
  const Address& address() const { return address_; }
  const TlsContext* tls() const { return tls_.get(); }
  Phase phase() const { return phase_.load(std::memory_order_acquire); }
  // While draining: when connections without calls close, however busy their clients are.
  TimePoint close_by() const { return close_by_; }

  // For connections.
  std::unique_ptr<Codec> NewCodec(const Protocol& protocol) const;
  bool has_hooks() const { return has_hooks_; }
  void RunHooks(std::function<void(const Connection&)> ServeOptions::* hook, const Connection& connection) const;
  // Logs what a peer did wrong, at most once a second.
  void Complain(const Address& peer, std::string_view cause);
  void Forget(ServerConnection& connection);

 private:
  // Small, since every idle connection pays for one.
  struct Accepted {
    using Seconds = std::chrono::duration<int32_t>;
    std::chrono::time_point<Clock, Seconds> time;
    int socket;  // The connection owns it, and may have closed it.
  };

  void OnAccept(Descriptor socket, Address peer);

  const ServiceConfig config_;
  const std::shared_ptr<const Protocol> protocol_;
  Runtime& runtime_;
  const bool serial_services_;
  MemoryBudget& memory_;
  Router router_;
  Dispatcher dispatcher_;
  bool has_hooks_ = false;
  Address address_;
  std::shared_ptr<const TlsContext> tls_;
  Descriptor bound_;
  std::optional<Listener> listener_;
  TimePoint close_by_;
  std::atomic<Phase> phase_ = Phase::kServing;

  alignas(64) mutable std::mutex mutex_;
  std::condition_variable emptied_;
  // By the index of their group among those that poll.
  std::vector<absl::flat_hash_map<ServerConnection*, Accepted>> connections_;
  size_t connection_count_ = 0;
  bool accepting_ = false;
  uint64_t last_id_ = 0;
  std::atomic<TimePoint> next_complaint_;
};

}  // namespace trpc::internal
