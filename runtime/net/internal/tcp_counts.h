#pragma once

#include <cstdint>
#include <optional>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/net/address.h"

namespace trpc::internal {

// What the kernel knows of a TCP connection.
struct TcpCounts {
  uint64_t received = 0;
  // Those that the peer has acknowledged.
  uint64_t sent = 0;
  uint64_t unread = 0;
  Duration round_trip{};
  // Since data last went either way.
  Duration idle{};
};

// For a thread that does not own `socket`, which may by now be closed or be something else. None unless it is still a
// TCP connection to `peer`.
std::optional<TcpCounts> ReadTcpCounts(int socket, const Address& peer);

}  // namespace trpc::internal
