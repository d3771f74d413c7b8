#include "trpc/server_context.h"

#include "trpc/internal/observe/trace_headers.h"
#include "trpc/internal/server/forwarding.h"
#include "trpc/internal/server/server_connection.h"

namespace trpc {

const Address& ServerContext::peer() const { return connection_->peer(); }

const PeerIdentity* ServerContext::peer_identity() const {
  const TlsInfo* tls = connection_->tls();
  return tls != nullptr && tls->peer ? &*tls->peer : nullptr;
}

Connection ServerContext::connection() const { return Connection(connection_->shared_from_this()); }

// Nobody waits for a one-way call, so its sender's leaving does not cancel it.
std::stop_token ServerContext::cancellation() const {
  if (one_way()) return {};
  const auto& call = static_cast<const internal::ServerCall&>(*this);
  return call.cancellable() ? call.own_cancellation().token() : connection_->cancellation();
}

bool ServerContext::IsCancelled() const {
  const auto& call = static_cast<const internal::ServerCall&>(*this);
  return (!one_way() && connection_->closed()) || call.own_cancellation().requested() || HasPassed(deadline_);
}

const Span& ServerContext::span() const { return static_cast<const internal::ServerCall&>(*this).observation().span(); }

CallOptions ServerContext::Child() const {
  CallOptions options{.deadline = deadline_, .cancellation = cancellation()};
  for (const auto [key, value] : metadata()) {
    if (internal::IsForwarded(key) && !internal::IsTraceHeader(key)) options.metadata.Add(key, value);
  }
  if (!metadata().empty() || span().trace_id()) internal::PassTraceOn(metadata(), span().context(), options.metadata);
  return options;
}

}  // namespace trpc
