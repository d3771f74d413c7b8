#pragma once

// The plugin interface for protocols. A codec turns bytes into frames and back, and knows nothing of sockets, threads
// or clocks.

#include <cstddef>
#include <memory>

#include "trpc/codec/frame.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/result.h"

namespace trpc {

// One end of one connection. It may keep state, is used by one thread at a time, and never waits.
class Codec {
 public:
  virtual ~Codec() = default;

  // Takes the next frame from the start of `input` into `frame`, which is clear. Returns false, with `frame` still
  // clear, when it needs more bytes. An error ends the connection.
  virtual Result<bool> Decode(Buffer& input, Frame& frame) = 0;

  // Writes `frame` to the end of `output`, or keeps it for Flush if the protocol makes it wait. May move from the
  // frame. An error means that nothing was written, and fails only this call.
  virtual Status Encode(Frame& frame, Buffer& output) = 0;

  // Called after each run of Decode or Encode calls, for what the codec has to say by itself or has kept back.
  virtual void Flush(Buffer& /*output*/) {}

  // Writes the protocol's sign of life, if it has one.
  virtual void EncodeHeartbeat(Buffer& /*output*/) {}
};

struct CodecOptions {
  // A larger frame is refused as soon as its size is known.
  size_t max_frame_size = 10'000'000;
};

// Makes a codec for each connection. Shared by all threads.
class Protocol {
 public:
  virtual ~Protocol() = default;
  virtual std::unique_ptr<Codec> NewServerCodec(const CodecOptions& options) const = 0;
  virtual std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const = 0;

  // Whether both ends send messages as they please, rather than requests and replies. A server can then use
  // Connection::Send, and handles each connection's messages in order unless configured otherwise.
  virtual bool exchanges_messages() const { return false; }
};

}  // namespace trpc
