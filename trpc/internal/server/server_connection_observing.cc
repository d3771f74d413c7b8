// How a server connection counts and traces its calls. A call lasts from the read that brought it until the write that
// takes its reply, and the clock is read once for each of those, not for each call.

#include "trpc/codec/tlv/protocol.h"
#include "trpc/internal/observe/service_observer.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/server/server_connection.h"

namespace trpc::internal {

void ServerConnection::BeginObserving(ServerCall& call, TimePoint now) {
  const Frame& request = call.request();
  const bool repeated = last_route_ != nullptr && last_route_->method.path == request.method;
  const Route* route = repeated ? last_route_ : server_.router().Find(request.method);
  MethodObserver* method = route != nullptr ? route->observer : &server_.router().observer()->other();
  if (route == nullptr || route->method.path.empty()) [[unlikely]] {
    if (exchanges_messages_ && ParseTlvId(request.method) == kTlvHeartbeatId) return;
    if (route != nullptr) method = &method->service().Find(request.method);
  }
  const TimePoint arrival = arrivals_ == nullptr ? now : arrivals_->Find(transport_.input().size());
  call.observation().BeginServerCall(*method, request.metadata, arrival);
  // For a call that is refused at once.
  answered_at_ = now;
}

void ServerConnection::EndObserving(ServerCall& call) {
  if (answered_at_ == kNever) answered_at_ = Clock::now();
  call.observation().End({.reply = call.reply(),
                          .method = call.method(),
                          .stream = call.request().kind == Frame::Kind::kOpen,
                          .peer = &peer_,
                          .protocol = protocol_},
                         answered_at_);
}

}  // namespace trpc::internal
