#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "trpc/connection.h"
#include "trpc/server_context.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace trpc {

// A call as a key function sees it. One of `message` and `body` is set, as its handler will get it.
struct KeyedCall {
  // The request if it is a Request, else null.
  template <typename Request>
  const Request* As() const {
    return dynamic_cast<const Request*>(message);
  }

  const ServerContext& context;
  const google::protobuf::Message* message = nullptr;
  const Buffer* body = nullptr;
};

// The functions run as tasks of their own, like handlers, and may wait.
struct ServeOptions {
  // Of the `server.service` entry.
  std::string name{};
  // For `dispatch: key`. Calls with equal keys run one at a time, in the order in which each connection sent them.
  std::function<uint64_t(const KeyedCall&)> key{};
  // Runs before the connection is first read.
  std::function<void(const Connection&)> on_open{};
  // Runs once, after the connection has closed and its last handler has ended.
  std::function<void(const Connection&)> on_close{};
};

}  // namespace trpc
