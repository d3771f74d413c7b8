#include "trpc/connection.h"

#include "trpc/internal/server/server_connection.h"

namespace trpc {

uint64_t Connection::id() const { return connection_->id(); }

const Address& Connection::peer() const { return connection_->peer(); }

const TlsInfo* Connection::tls() const { return connection_->tls(); }

std::any& Connection::state() const { return connection_->application_state(); }

Status Connection::Send(std::string_view method, Buffer body) const {
  return connection_->Push(method, std::move(body));
}

void Connection::Close() const { connection_->RequestClose(); }

bool Connection::closed() const { return connection_->closed(); }

}  // namespace trpc
