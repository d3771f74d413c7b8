#pragma once

// One endpoint as one poller sees it: its record, and its connections. Calls are handed to the first connection. That
// one carries them all, or else is the lobby of a pool, where they wait for one of the others.
//
// Its place's lock guards it, except where noted.

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "trpc/internal/client/balancer.h"
#include "trpc/naming/resolver.h"

namespace trpc::internal {

class ClientConnection;
class Place;

// Phases only go forward.
enum class ClientPhase : uint8_t {
  kOpen,
  // Connections close when their calls have ended and their output is sent.
  kClosing,
  kAborting,
};

class Backend final : public Candidate {
 public:
  Backend(Place& place, const Endpoint& endpoint);
  ~Backend();

  // Without the lock.
  Place& place() const { return place_; }
  const Address& address() const { return address_; }
  const std::string& authority() const { return authority_; }
  ClientPhase phase() const { return phase_.load(); }

  // Only while it is open.
  ClientConnection& Front();
  // A connection of the pool that has no call, or null, in which case the lobby is notified when there is one.
  ClientConnection* Lease();
  void Return(ClientConnection& connection);
  // Lets its connections try to connect at once.
  void ForgetBackoff();

  void Enter(ClientPhase phase);
  void OnConnectionClosed() { --open_connections_; }
  bool has_open_connections() const { return open_connections_ > 0; }

  // It is no longer on the list, and closes when its calls have ended.
  bool removed = false;
  uint64_t failures = 0;
  Status last_failure;
  // When it last lost a connection, and whether the budget let that one's calls be sent again.
  TimePoint lost_at;
  bool loss_is_paid = false;

 private:
  Place& place_;
  const Address address_;
  const std::string authority_;
  std::atomic<ClientPhase> phase_ = ClientPhase::kOpen;
  std::vector<std::unique_ptr<ClientConnection>> connections_;
  size_t open_connections_ = 0;
  // The last is taken first, so that those which a burst has left over grow idle and disconnect.
  std::vector<ClientConnection*> free_;
  bool lobby_waits_ = false;
};

}  // namespace trpc::internal
