// A client connection's two parts in a pool.

#include "trpc/internal/client/client_connection.h"
#include "trpc/internal/client/cluster.h"

namespace trpc::internal {

void ClientConnection::PassOnToPool() {
  while (!unsent_.empty()) {
    ClientConnection* free = backend_.place().Lease(backend_);
    if (free == nullptr) return;
    PassOn(unsent_.front(), *free);
  }
}

void ClientConnection::ReturnToPoolIfDone() {
  if (!leased_ || !unsent_.empty()) return;
  // A codec is still full while it awaits an answer that no call wants, such as HTTP's to a one-way call.
  if (!gave_up_ && (!finished() || (codec_ != nullptr && codec_->state().full))) return;
  // After a call that was given up, the server is still busy with it, and its reply is still to come.
  if (state_ == State::kOpen && (gave_up_ || cluster_.config().conn_type == ConnType::kShort)) {
    Disconnect({StatusCode::kUnavailable, "used up"});
  }
  leased_ = gave_up_ = false;
  backend_.place().Return(backend_, *this);
}

}  // namespace trpc::internal
