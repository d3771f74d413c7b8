#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "trpc/runtime/buffer.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/net/tls.h"
#include "trpc/runtime/status.h"

namespace trpc {

namespace internal {
class ServerConnection;
}  // namespace internal

// A client's connection to a server. A cheap, copyable handle that may be used from any thread, also after the
// connection has closed. Nothing here waits.
class Connection {
 public:
  explicit Connection(std::shared_ptr<internal::ServerConnection> connection) : connection_(std::move(connection)) {}

  // Never used twice by one `server.service` entry.
  uint64_t id() const;
  const Address& peer() const;
  // Null without TLS. Valid for as long as this handle.
  const TlsInfo* tls() const;

  // The application's own, until the close hook has returned. The hooks overlap no handler of the connection, and
  // under `dispatch: connection` its handlers do not overlap each other, so they need no lock for it.
  std::any& state() const;

  // Queues a message, on a protocol that exchanges messages. Sending one buffer on many connections shares its memory.
  // Fails with kUnavailable once the connection is closed, and with kResourceExhausted while twice the entry's
  // `send_queue_capacity` is unsent.
  Status Send(std::string_view method, Buffer body) const;

  // Reads no more, and closes once the running handlers have ended and all that was queued is sent.
  void Close() const;
  bool closed() const;

  friend bool operator==(const Connection&, const Connection&) = default;

 private:
  std::shared_ptr<internal::ServerConnection> connection_;
};

}  // namespace trpc
