#include "trpc/runtime/net/internal/tcp_counts.h"

// The C library's tcp_info lacks the counts of bytes.
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>

#include <algorithm>

namespace trpc::internal {

std::optional<TcpCounts> ReadTcpCounts(int socket, const Address& peer) {
  tcp_info info{};
  socklen_t size = sizeof info;
  int unread = 0;
  if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || ioctl(socket, SIOCINQ, &unread) != 0) {
    return std::nullopt;
  }
  // Last, since a descriptor that is still the connection now was so before.
  sockaddr_storage native{};
  size = sizeof native;
  auto* address = reinterpret_cast<sockaddr*>(&native);
  if (getpeername(socket, address, &size) != 0 || Address(address, size) != peer) return std::nullopt;
  return TcpCounts{.received = info.tcpi_bytes_received,
                   .sent = info.tcpi_bytes_acked,
                   .unread = static_cast<uint64_t>(unread),
                   .round_trip = std::chrono::microseconds(info.tcpi_rtt),
                   .idle = std::chrono::milliseconds(std::min(info.tcpi_last_data_recv, info.tcpi_last_data_sent))};
}

}  // namespace trpc::internal
