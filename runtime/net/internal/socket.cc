#include "trpc/runtime/net/internal/socket.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <cerrno>
#include <filesystem>
#include <limits>
#include <system_error>

#include "trpc/runtime/internal/last_error.h"

namespace trpc::internal {
namespace {

void Enable(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof on);
}

// Accepted sockets inherit the options.
Result<Descriptor> Open(const Address& address) {
  Descriptor opened(socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!opened.valid()) return NetworkError(LastError());
  if (address.family() != AF_UNIX) {
    Enable(opened, IPPROTO_TCP, TCP_NODELAY);
    Enable(opened, SOL_SOCKET, SO_KEEPALIVE);
  }
  return opened;
}

void RemoveIfAbandoned(const Address& address) {
  std::error_code ignored;
  if (!std::filesystem::is_socket(address.unix_path(), ignored)) return;
  const Result<Descriptor> probe = Open(address);
  if (probe.ok() && connect(probe->get(), address.data(), address.size()) != 0 && LastError() == ECONNREFUSED) {
    std::filesystem::remove(address.unix_path(), ignored);
  }
}

// Invalid if `query` fails.
Address Query(int (*query)(int, sockaddr*, socklen_t*), const Descriptor& socket) {
  sockaddr_storage native{};
  socklen_t size = sizeof native;
  auto* address = reinterpret_cast<sockaddr*>(&native);
  return query(socket.get(), address, &size) == 0 ? Address(address, size) : Address();
}

bool HasQueued(const Descriptor& socket, unsigned int queue) {
  int size = 0;
  return ioctl(socket.get(), queue, &size) == 0 && size > 0;
}

}  // namespace

Result<Descriptor> Listen(const Address& address) {
  Result<Descriptor> socket = Open(address);
  if (!socket.ok()) return socket;
  if (address.family() == AF_UNIX) {
    RemoveIfAbandoned(address);
  } else {
    Enable(*socket, SOL_SOCKET, SO_REUSEADDR);
  }
  // The kernel caps the backlog at net.core.somaxconn.
  if (bind(socket->get(), address.data(), address.size()) != 0 ||
      listen(socket->get(), std::numeric_limits<int>::max()) != 0) {
    return NetworkError(LastError());
  }
  return socket;
}

Address LocalAddress(const Descriptor& socket) { return Query(getsockname, socket); }

Result<Descriptor> BeginConnect(const Address& address) {
  Result<Descriptor> socket = Open(address);
  if (socket.ok() && connect(socket->get(), address.data(), address.size()) != 0 && LastError() != EINPROGRESS) {
    return NetworkError(LastError());
  }
  return socket;
}

Result<bool> IsConnected(const Descriptor& socket) {
  if (Status error = TakeError(socket); !error.ok()) return error;
  const Address peer = Query(getpeername, socket);
  // TCP connects a socket to itself when it is given the very port that it is trying to reach.
  if (peer.port() != 0 && peer == LocalAddress(socket)) return NetworkError(ECONNREFUSED);
  return peer.family() != AF_UNSPEC;
}

bool HasUnreadInput(const Descriptor& socket) { return HasQueued(socket, SIOCINQ); }

// What a Unix socket counts here is already with the peer.
bool HasUndeliveredOutput(const Descriptor& socket) {
  return HasQueued(socket, SIOCOUTQ) && LocalAddress(socket).family() != AF_UNIX;
}

Status TakeError(const Descriptor& socket) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  return error == 0 ? Status() : NetworkError(error);
}

Status NetworkError(int error) { return {StatusCode::kUnavailable, std::generic_category().message(error)}; }

}  // namespace trpc::internal
