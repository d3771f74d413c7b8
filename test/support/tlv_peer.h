#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "test/support/rpc.h"
#include "trpc/codec/tlv/protocol.h"

namespace trpc::test {

// A message as TlvPeer::Next reports it.
inline std::string TlvText(uint32_t id, std::string_view payload) {
  return std::to_string(id).append(" ").append(payload);
}

// A client that exchanges TLV messages.
class TlvPeer : public RawPeer {
 public:
  explicit TlvPeer(const App& server)
      : RawPeer(*server.address(), *server.config().plugins.FindProtocol(server.config().server.services[0].protocol)) {
  }

  void QueueMessage(uint32_t id, std::string_view payload) { Queue({.method = std::to_string(id)}, payload); }
  bool SendMessage(uint32_t id, std::string_view payload = {}) {
    QueueMessage(id, payload);
    return Flush();
  }

  // The next message as TlvText, or "nothing" if the connection ends or stays silent.
  std::string Next() {
    Frame frame;
    return Receive(frame) ? TlvText(ParseTlvId(frame.method).value_or(0), frame.body.ToString()) : "nothing";
  }
};

}  // namespace trpc::test
