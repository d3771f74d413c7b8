#include "trpc/internal/server/connection_report.h"

#include <algorithm>
#include <tuple>

#include "trpc/internal/server/server.h"
#include "trpc/internal/server/server_connection.h"

namespace trpc::internal {

ConnectionsReport Server::ReportConnections(size_t most) const {
  struct Found {
    const ServerConnection* connection;
    Accepted accepted;
    size_t calls;
    size_t unsent;
  };
  std::vector<Found> found;
  ConnectionsReport report;
  {
    const std::lock_guard lock(mutex_);
    report = {.open = connection_count_, .accepted = last_id_};
    for (const auto& group : connections_) {
      for (const auto& [one, accepted] : group) found.push_back({one, accepted, one->calls(), one->unsent()});
    }
    const auto last = found.begin() + static_cast<ptrdiff_t>(std::min(most, found.size()));
    std::ranges::partial_sort(found, last, std::greater(), [](const Found& one) {
      return std::tuple(one.calls, one.unsent, ~one.connection->id());
    });
    found.erase(last, found.end());
    for (const Found& one : found) {
      const TlsInfo* tls = one.connection->opened() ? one.connection->tls() : nullptr;
      report.busiest.push_back({.id = one.connection->id(),
                                .peer = one.connection->peer(),
                                .age = std::chrono::floor<Accepted::Seconds>(CoarseNow()) - one.accepted.time,
                                .calls = one.calls,
                                .unsent = one.unsent,
                                .tls = tls != nullptr ? std::optional(*tls) : std::nullopt});
    }
  }
  for (size_t index = 0; index < found.size(); ++index) {
    report.busiest[index].tcp = ReadTcpCounts(found[index].accepted.socket, report.busiest[index].peer);
  }
  return report;
}

}  // namespace trpc::internal
