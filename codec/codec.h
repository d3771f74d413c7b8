#pragma once

// The plugin interface for protocols. A codec turns bytes into frames and back, and knows nothing of sockets, threads
// or clocks.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "trpc/codec/frame.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/result.h"

namespace trpc {

namespace internal {
class HttpRouteTable;
}  // namespace internal

// What a codec asks of its connection, which looks after each run of calls to it. A simple protocol sets none.
struct CodecState {
  // Decode has a frame to give, or an error, without more input.
  bool has_frames = false;
  // It can use no more input until it has been given frames to encode.
  bool paused = false;
  // It is part-way through a greeting or a request's head, for which a peer gets little time.
  bool in_head = false;
  // On a client: it cannot start another call or stream until one has ended.
  bool full = false;
  // On a client: Encode leaves a unary request as it is. If not, it is given a copy, since the request may be sent
  // again.
  bool leaves_requests = false;
  // It starts no more calls, and the connection closes when those under way have ended and the output is sent.
  bool retiring = false;
  // On a server that is retiring: the peer may still be sending, and Decode drops that. Closing at once would reset the
  // connection before the peer had looked at the answer.
  bool drops_input = false;
  // It keeps back output until the peer makes room, so the connection has not finished.
  bool holds_output = false;
  // On a server: Decode may give kCancel. Set before the first request and never cleared.
  bool may_cancel = false;
  // On a server: a client sends no message until it has the server's kOpen. If not, that kOpen waits for the handler's
  // first message, and a stream that ends without one gets only a kClose.
  bool client_awaits_open = false;
  // On a server: a peer may leave many requests half sent at once, so that finishing one need not free the rest of
  // `held_input`. Such a codec overrides ShedInput.
  bool interleaves = false;
  // The bytes that it has taken from the input and not yet given in frames, and those that it keeps back from the
  // output.
  size_t held_input = 0;
  size_t held_output = 0;
};

// One end of one connection. It may keep state, is used by one thread at a time, and never waits.
//
// Streams are flow-controlled in bytes of kData bodies. A sender may go on while it has sent less than the `window` of
// the kOpen that it decoded plus every kWindow since, and so may overshoot by one message. Where the wire counts
// otherwise, the codec makes up those frames: its kOpen offers what it will keep back, and its kWindow frames return
// what has gone to the output. A client sends no kData before it has decoded a kOpen or a kWindow.
//
// An empty message costs no window. A codec that keeps messages back must bound those too: its Encode sets the kData's
// `window` to what it charges beyond the body, and its kWindow frames return that as well.
class Codec {
 public:
  virtual ~Codec() = default;

  // Takes the next frame from the start of `input` into `frame`, which is clear. Returns false, with `frame` still
  // clear, when it needs more bytes. An error ends the connection, after a last Flush. On a client, one that is
  // not_run() is the server's goodbye, and is the outcome of every call that it has not answered.
  virtual Result<bool> Decode(Buffer& input, Frame& frame) = 0;

  // Writes `frame` to the end of `output`, or keeps it for Flush if the protocol makes it wait. May move from the
  // frame. An error means that nothing was written, and fails only this call.
  virtual Status Encode(Frame& frame, Buffer& output) = 0;

  // Called after each run of Decode or Encode calls, for what the codec has to say by itself or has kept back.
  virtual void Flush(Buffer& /*output*/) {}

  // Writes the protocol's sign of life, if it has one. Where that asks for an answer and nothing has come since the
  // last, Decode fails instead.
  virtual void EncodeHeartbeat(Buffer& /*output*/) {}
  // On a server: writes the protocol's last word, if it has one, to a peer that has taken too long.
  virtual void EncodeTimeout(Buffer& /*output*/) {}
  // On a server that is stopping, has answered all that it decoded and will decode no more: says so, if it can.
  virtual void EncodeGoodbye(Buffer& /*output*/) {}

  // The server is stopping. A protocol that can tell the peer does so at the next Flush.
  virtual void Drain() {}
  // The peer will send no more, and Decode has seen all that it sent.
  virtual void EndInput() {}
  // Fails calls with `cause`, those with least to lose first, until `held_input` is at most `size`, and the headers in
  // it, which may have inflated to far more than was read, at most `header_size`. It may then have output and frames.
  virtual void ShedInput(size_t /*size*/, size_t /*header_size*/, const Status& /*cause*/) {}

  const CodecState& state() const { return state_; }

 protected:
  CodecState state_;
};

// For a server's codec whose wire does not tell a unary call from a stream.
class MethodShapes {
 public:
  // Nothing if the method is not served.
  virtual std::optional<CallShape> ShapeOf(std::string_view method) const = 0;

 protected:
  ~MethodShapes() = default;
};

// What these point to outlives the codec.
struct CodecOptions {
  // A larger frame is refused as soon as its size is known.
  size_t max_frame_size = 10'000'000;
  // The bytes of one stream's messages that this end buffers for its reader.
  uint32_t stream_window = 1 << 20;
  // On a server: the most streams that a peer may have open, and the methods, or null if all are unary.
  uint32_t max_streams = 1024;
  const MethodShapes* methods = nullptr;
  const internal::HttpRouteTable* http_routes = nullptr;
  // On a client: the server's "host:port", and whether the connection has TLS.
  std::string_view authority{};
  bool secure = false;
  // On a client: asks for the server's goodbye, where a server sends one only when asked.
  bool wants_goodbye = false;
};

// Makes a codec for each connection. Shared by all threads.
class Protocol {
 public:
  virtual ~Protocol() = default;
  virtual std::unique_ptr<Codec> NewServerCodec(const CodecOptions& options) const = 0;
  virtual std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const = 0;

  // On a server: the protocol whose codec takes over a connection that starts with `input`, or null until more has
  // come.
  virtual const Protocol* Identify(const Buffer& /*input*/) const { return this; }
  // Whether a client can be configured with it.
  virtual bool has_client() const { return true; }
  // Whether a server can have an HttpService on it.
  virtual bool serves_http_routes() const { return false; }
  // Whether both ends send messages as they please, rather than requests and replies. A server can then use
  // Connection::Send, and handles each connection's messages in order unless configured otherwise.
  virtual bool exchanges_messages() const { return false; }
  // Whether EncodeHeartbeat writes anything.
  virtual bool has_heartbeat() const { return exchanges_messages(); }
  // Whether a client's calls can share a connection. If not, it keeps a pool of them.
  virtual bool multiplexes() const { return true; }
  // Whether each kData says in its `format` how it is compressed. If not, the stream's kOpen says it for all.
  virtual bool compresses_each_message() const { return false; }
  // What TLS may negotiate for it by ALPN, best first.
  virtual std::span<const std::string_view> alpn_names() const { return {}; }
};

}  // namespace trpc
