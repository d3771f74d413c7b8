#pragma once

// What a server says of its connections to a thread that does not own them. Bytes and times come from the kernel, so
// that a connection keeps no counts for this.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/net/internal/tcp_counts.h"
#include "trpc/runtime/net/tls.h"

namespace trpc::internal {

struct ConnectionReport {
  uint64_t id = 0;
  Address peer{};
  Duration age{};
  // Read and not yet answered.
  size_t calls = 0;
  size_t unsent = 0;
  std::optional<TlsInfo> tls{};
  std::optional<TcpCounts> tcp{};
};

struct ConnectionsReport {
  size_t open = 0;
  uint64_t accepted = 0;
  // Those with the most calls and unsent bytes first, and then the oldest.
  std::vector<ConnectionReport> busiest{};
};

}  // namespace trpc::internal
