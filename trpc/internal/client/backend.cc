#include "trpc/internal/client/backend.h"

#include <utility>

#include "trpc/internal/client/client_connection.h"
#include "trpc/internal/client/cluster.h"

namespace trpc::internal {

Backend::Backend(Place& place, const Endpoint& endpoint)
    : Candidate{.id = StableHash(endpoint.address.ToString()), .weight = endpoint.weight},
      place_(place),
      address_(endpoint.address),
      authority_(endpoint.authority) {}

Backend::~Backend() = default;

ClientConnection& Backend::Front() {
  if (connections_.empty()) {
    using enum ClientConnection::Role;
    connections_.push_back(std::make_unique<ClientConnection>(*this, place_.cluster().pooled() ? kLobby : kShared));
    ++open_connections_;
  }
  return *connections_.front();
}

ClientConnection* Backend::Lease() {
  if (phase() != ClientPhase::kOpen) return nullptr;
  if (!free_.empty()) {
    ClientConnection* connection = free_.back();
    free_.pop_back();
    return connection;
  }
  // The lobby is not one of them.
  if (connections_.size() > place_.cluster().config().max_conn_num) {
    lobby_waits_ = true;
    return nullptr;
  }
  connections_.push_back(std::make_unique<ClientConnection>(*this, ClientConnection::Role::kPooled));
  ++open_connections_;
  return connections_.back().get();
}

void Backend::Return(ClientConnection& connection) {
  free_.push_back(&connection);
  if (std::exchange(lobby_waits_, false)) connections_.front()->Notify();
}

void Backend::ForgetBackoff() {
  for (const auto& connection : connections_) connection->ForgetBackoff();
}

void Backend::Enter(ClientPhase phase) {
  if (phase <= phase_) return;
  phase_ = phase;
  for (const auto& connection : connections_) connection->Notify();
}

}  // namespace trpc::internal
