#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

#include "trpc/codec/codec.h"
#include "trpc/config/config.h"
#include "trpc/internal/client/client_call.h"
#include "trpc/internal/limit.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/runtime.h"

namespace trpc::internal {

class ClientConnection;
class TlsContext;
class Worker;

// What is behind a Stub: a remote service's endpoints, and a connection to each from every poller that has called it.
// A call made on a worker uses that worker's own poller, so that workers of different groups share nothing.
class Cluster : public std::enable_shared_from_this<Cluster> {
 public:
  enum class Phase : uint8_t {
    kOpen,
    // Connections close when their calls have ended and their output is sent.
    kClosing,
    kAborting,
  };

  // Threads outside `runtimes` use the pollers of the first.
  Cluster(ClientConfig config, std::string caller, std::shared_ptr<const Protocol> protocol,
          std::vector<Address> endpoints, std::span<Runtime* const> runtimes);
  ~Cluster();

  // A call with its head, deadline and extras set, and no body.
  ClientCall::Pointer NewCall(std::string_view method, const CallOptions& options) const;
  // Sends the call, which ends exactly once, perhaps before this returns. If `call.waiter` is set, it is woken then.
  // A one-way call may be taken over instead, and only then is the result false.
  bool Start(ClientCall& call, std::string_view routing_key);

  bool can_fail_over() const { return endpoints_.size() > 1; }

  // Phases only go forward.
  void Enter(Phase phase);
  // Whether every connection had closed by `deadline`.
  bool WaitUntilClosed(TimePoint deadline);

  // Before the first call.
  void set_tls(std::shared_ptr<const TlsContext> tls) { tls_ = std::move(tls); }

  // For connections.
  const TlsContext* tls() const { return tls_.get(); }
  const ClientConfig& config() const { return config_; }
  const Protocol& protocol() const { return *protocol_; }
  Phase phase() const { return phase_.load(); }
  void TryNextEndpoint(ClientCall& call, size_t place);
  void OnConnectionClosed();
  static Status Stopped();

 private:
  // One poller's.
  struct alignas(64) Place {
    Group* group = nullptr;
    std::atomic<size_t> next_endpoint = 0;
    std::vector<std::atomic<ClientConnection*>> connections;
  };

  // Null once the cluster is closing.
  ClientConnection* ConnectionFor(ClientCall& call, size_t place);
  ClientConnection* Open(size_t place, size_t endpoint);

  const ClientConfig config_;
  const std::string caller_;
  const std::shared_ptr<const Protocol> protocol_;
  std::shared_ptr<const TlsContext> tls_;
  const std::vector<Address> endpoints_;
  std::vector<Place> places_;
  size_t default_places_ = 0;
  absl::flat_hash_map<const Worker*, size_t> place_of_;
  std::atomic<Phase> phase_ = Phase::kOpen;

  // Held by other threads while they start a call. The runtimes wait for their own workers, but not for those.
  alignas(64) std::shared_mutex outsiders_;
  std::mutex mutex_;
  std::condition_variable closed_;
  std::vector<std::unique_ptr<ClientConnection>> connections_;
  size_t open_connections_ = 0;
};

// Time left as a request says it, where zero would mean no limit.
inline std::chrono::milliseconds WireTimeout(Duration left) {
  using std::chrono::milliseconds;
  return std::clamp(std::chrono::ceil<milliseconds>(left), milliseconds(1), milliseconds(UINT32_MAX));
}

}  // namespace trpc::internal
