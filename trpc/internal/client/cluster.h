#pragma once

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "trpc/client_state.h"
#include "trpc/codec/codec.h"
#include "trpc/config/config.h"
#include "trpc/internal/client/client_call.h"
#include "trpc/internal/client/place.h"
#include "trpc/internal/limit.h"
#include "trpc/runtime/runtime.h"

namespace trpc::internal {

class TlsContext;
class Worker;

// What is behind a Stub: a remote service's endpoints, and a Place for every poller that may call them. A call made on
// a worker uses that worker's own poller, so that workers of different groups share nothing.
class Cluster : public std::enable_shared_from_this<Cluster> {
 public:
  // Threads outside `runtimes` use the pollers of the first.
  Cluster(ClientConfig config, std::string caller, std::shared_ptr<const Protocol> protocol,
          std::shared_ptr<const TlsContext> tls, std::span<Runtime* const> runtimes);

  // Before the first call.
  void Observe(const ClientObserver& observer);

  // A call with its head, deadline and extras set, and no body.
  ClientCall::Pointer NewCall(std::string_view method, const CallOptions& options) const;
  // Sends the call, which ends exactly once, perhaps before this returns. If `call.waiter` is set, it is woken then.
  // A one-way call may be taken over instead, and only then is the result false.
  bool Start(ClientCall& call, std::string_view routing_key);
  // Before a stream starts. Serving one may complete a future, whose continuation would run on a thread outside the
  // runtime beneath the connection's claim. So from now on such threads leave the writing to the workers.
  void NoteStream() {
    if (!has_streams_.load()) has_streams_ = true;
  }

  // As ResolveRequest::update.
  void Update(std::vector<Endpoint> endpoints);
  // No other list will follow.
  void FixEndpoints();
  ClientState State();

  void Enter(ClientPhase phase);
  // Stopped when it is no longer open.
  std::stop_token closing() const { return closing_.get_token(); }
  // Whether every connection had closed by `deadline`.
  bool WaitUntilClosed(TimePoint deadline);

  // For its parts.
  const TlsContext* tls() const { return tls_.get(); }
  const ClientConfig& config() const { return config_; }
  const Protocol& protocol() const { return *protocol_; }
  // Whether a connection carries one call at a time.
  bool pooled() const { return pooled_; }
  void OnPlaceClosed();
  static Status Stopped();

 private:
  const ClientConfig config_;
  const std::string caller_;
  const std::shared_ptr<const Protocol> protocol_;
  const std::shared_ptr<const TlsContext> tls_;
  const bool pooled_;
  std::atomic<bool> has_streams_ = false;
  std::deque<Place> places_;
  const size_t default_places_;
  absl::flat_hash_map<const Worker*, Place*> place_of_;

  std::stop_source closing_;

  std::mutex roster_mutex_;
  Roster roster_;

  std::mutex closed_mutex_;
  std::condition_variable closed_;
  size_t closed_places_ = 0;
};

}  // namespace trpc::internal
