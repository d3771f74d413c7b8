#pragma once

// Serving `protocol: tlv` and `protocol: ltv_little_endian`, where a message is a 32-bit id and a payload.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ranges>
#include <string>
#include <utility>

#include "trpc/connection.h"
#include "trpc/service.h"

namespace trpc {

// Routes messages by id, and drops those that have no handler. Unless the entry's `dispatch` says otherwise, each
// connection's messages are handled one at a time and in order.
class TlvService final : public Service {
 public:
  // The wire has no replies: a handler answers with SendTlv, and an error that it returns goes only to the debug log.
  using Handler = std::function<Status(ServerContext& context, const Buffer& payload)>;
  using AnyHandler = std::function<Status(ServerContext& context, uint32_t id, const Buffer& payload)>;

  // `name` finds the config entry, as a proto service's name does.
  explicit TlvService(std::string name) : Service(std::move(name), {}) {}

  // Before the service is served.
  void On(uint32_t id, Handler handler);
  // For every id that has no other handler on the same entry, except the heartbeat's.
  void OnAny(AnyHandler handler);

  ServiceKind service_kind() const override { return ServiceKind::kMessages; }
};

// Queues a message, from any thread and without waiting. Fails as Connection::Send does.
Status SendTlv(const Connection& connection, uint32_t id, Buffer payload);

// Queues a message on each connection, all sharing the payload's memory. Returns how many took it: not those that are
// closed or too far behind.
template <std::ranges::input_range Connections>
  requires std::convertible_to<std::ranges::range_reference_t<Connections>, const Connection&>
size_t BroadcastTlv(Connections&& connections, uint32_t id, const Buffer& payload) {
  size_t taken = 0;
  for (const Connection& connection : connections) taken += SendTlv(connection, id, payload).ok() ? 1 : 0;
  return taken;
}

}  // namespace trpc
