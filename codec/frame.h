#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "trpc/codec/format.h"
#include "trpc/codec/metadata.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/status.h"

namespace trpc {

// Which sides of a call send a stream of messages.
enum class CallShape : uint8_t { kUnary, kClientStream, kServerStream, kBidiStream };

// The fields of a Frame that own nothing.
struct FrameHead {
  enum class Kind : uint8_t {
    // A whole unary request, or its whole reply.
    kUnary,
    // The steps of a stream. From a client kOpen names the method; from a server it accepts or refuses the stream.
    kOpen,
    kData,
    // The receiver has consumed `window` more bytes.
    kWindow,
    // This direction ends. From a server it carries the status.
    kClose,
    // Abandons a stream in both directions.
    kReset,
    // The caller has given up a unary call. A protocol that cannot say so writes nothing.
    kCancel,
  };

  Kind kind = Kind::kUnary;
  // A request that gets no reply.
  bool one_way = false;
  // On a client's kOpen, for protocols that send the shapes differently.
  CallShape shape = CallShape::kUnary;
  BodyFormat format{};
  // Pairs a reply with its request on one connection. Where the wire has no ids, the codec supplies them.
  uint32_t id = 0;
  // The codec's own: what it notes on a request comes back to it on the reply.
  uint32_t codec_state = 0;
  // On kOpen, the bytes of messages that the sender will buffer, or 0 for any number. For kData, see Codec.
  uint32_t window = 0;
  // How long the caller will wait, or zero for no limit.
  std::chrono::milliseconds timeout{0};
  // Such as "/package.Service/Method".
  std::string_view method{};
  // The two ends' service names, for information.
  std::string_view caller{};
  std::string_view callee{};
};

// One thing said on a connection, whatever the protocol.
struct Frame : FrameHead {
  // Readies the frame for reuse.
  [[gnu::always_inline]] void Clear() {
    static_cast<FrameHead&>(*this) = {};
    status = {};
    metadata.Clear();
    trailers.Clear();
    body.Clear();
    attachment.Clear();
    if (text.capacity() > kKeptText) std::string().swap(text);
  }

  // Sets the three names to copies in `text`, which none of the arguments may view.
  void KeepNames(std::string_view new_method, std::string_view new_caller, std::string_view new_callee) {
    text.assign(new_method);
    if (!new_caller.empty() || !new_callee.empty()) text.append(new_caller).append(new_callee);
    const std::string_view kept = text;
    method = kept.substr(0, new_method.size());
    caller = kept.substr(method.size(), new_caller.size());
    callee = kept.substr(method.size() + caller.size());
  }

  // A reply's outcome. On a request, why the codec refuses it: the server answers with that and runs no handler.
  Status status;
  Metadata metadata;
  // On a unary reply or a server's kClose: what follows the last message. A protocol with no place for them sends them
  // as metadata.
  Metadata trailers;
  // Serialized and compressed as `format` says.
  Buffer body;
  Buffer attachment;
  // Storage for a decoder to point the head's views into. They do not survive copying or moving the frame.
  std::string text;

 private:
  static constexpr size_t kKeptText = 1024;
};

}  // namespace trpc
