#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "trpc/codec/codec.h"
#include "trpc/ctl/target.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/net/address.h"

namespace trpc::internal {
class TlsContext;
class TlsSession;
}  // namespace trpc::internal

namespace trpc::ctl {

// What this end offers to buffer for a stream. It reads at once, so that costs nothing.
inline constexpr uint32_t kStreamWindow = uint32_t{1} << 20;

// What all connections to a target share.
struct Route {
  // Looks the name up and reads the TLS files. `target` must outlive the result.
  static Result<Route> Find(const Target& target);

  const Target* target = nullptr;
  std::vector<Address> addresses{};
  std::shared_ptr<const internal::TlsContext> tls{};
};

// A socket that never blocks, with its TLS and its codec, and with no runtime beneath it.
class Connection {
 public:
  // With `echoes`, a protocol that only exchanges messages is taken to answer each with one of the same name.
  explicit Connection(const Route& route, bool echoes = false);
  Connection(Connection&&) noexcept;
  ~Connection();

  // Tries the route's addresses in turn, each for the target's timeout.
  Status OpenAndWait();
  // The same without waiting, to the address that last worked. Establish then goes on at each event of the socket.
  Status Reopen();
  Status Establish();
  void Close();

  int socket() const { return socket_.get(); }
  bool closed() const { return phase_ == Phase::kClosed; }
  bool established() const { return phase_ == Phase::kEstablished; }
  // Whether it waits for the socket to become writable.
  bool blocked() const { return blocked_; }
  size_t unsent() const { return output_.size(); }
  const CodecState& state() const { return codec_->state(); }

  Status Encode(Frame& frame) { return codec_->Encode(frame, output_); }
  Result<bool> Decode(Frame& frame) {
    return input_.empty() && !state().has_frames ? Result<bool>(false) : codec_->Decode(input_, frame);
  }
  // Takes what has arrived, if anything. The end of input is an error, after which there may still be frames to decode.
  Status Receive();
  // Sends as much as the socket takes.
  Status Send();
  // Sends, waits for the socket and receives.
  Status Exchange(TimePoint deadline);

 private:
  enum class Phase : uint8_t { kClosed, kConnecting, kHandshaking, kEstablished };

  Status Wait(TimePoint deadline) const;
  Status EndInput();

  const Route& route_;
  const bool echoes_;
  size_t address_ = 0;
  Phase phase_ = Phase::kClosed;
  bool blocked_ = false;
  internal::Descriptor socket_;
  std::unique_ptr<internal::TlsSession> tls_;
  std::unique_ptr<Codec> codec_;
  Buffer input_;
  Buffer output_;
};

}  // namespace trpc::ctl
