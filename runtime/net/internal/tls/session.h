#pragma once

// TLS on one socket, for its Transport.
//
// OpenSSL reads the socket straight into its own buffer, and every whole record is decrypted at once, so no plaintext
// waits here. Its writes never block: what the socket does not take is kept in `sealed_`. Plaintext stays in the
// caller's output until its records have left, so an empty output still means that everything is sent.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "trpc/runtime/buffer.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/net/internal/tls/context.h"
#include "trpc/runtime/net/internal/tls/openssl.h"

namespace trpc::internal {

class TlsSession {
 public:
  // A client verifies the host of `authority`, such as "name:443", unless its options name another.
  TlsSession(const TlsContext& context, int socket, std::string_view authority);
  TlsSession(const TlsSession&) = delete;
  TlsSession& operator=(const TlsSession&) = delete;

  // Goes as far as the socket allows. Whether it is complete.
  Result<bool> Handshake();
  // When a server gives up on the handshake. A client's is part of connecting, which has its own limit.
  TimePoint deadline() const { return deadline_; }
  // On a server, after the handshake.
  const TlsInfo* info() const { return info_.get(); }

  // Reads the socket at most once, and decrypts into blocks of `block_size`.
  Status Read(Buffer& input, size_t block_size);
  // After Read: whether another may find more with no new event, whether it found the socket empty, and whether the
  // peer has finished.
  bool has_more() const { return !drained_ || !failure_.ok(); }
  bool starved() const { return !received_; }
  bool ended() const { return ended_; }

  // Writes until `output` is empty or the socket is full.
  Status Write(Buffer& output);
  // Whether records wait for room in the socket.
  bool blocked() const { return !sealed_.empty(); }
  // Sends close_notify, if the connection is sound. May be called again while blocked().
  void EndOutput();
  bool ending() const { return ending_; }
  // Frees all but info().
  void Release();

 private:
  static const BIO_METHOD* SocketMethod();
  bool Expect(std::string name);
  // For OpenSSL. Zero asks it to try again later.
  size_t Pull(std::span<char> room);
  void Push(std::string_view record);

  Status Advance();
  void Decrypt(Buffer& input, size_t block_size);
  Status Seal(const Buffer& output);
  Status Flush();
  Status Explain();
  Status Fail(Status cause);

  Owned<SSL> ssl_;
  const int socket_;
  const bool is_server_;
  bool established_ = false;
  bool confirmed_ = false;  // The peer has sent data, and so has accepted the handshake.
  bool drained_ = false;
  bool received_ = false;
  bool at_eof_ = false;
  bool ended_ = false;
  bool ending_ = false;
  bool sends_directly_ = false;
  size_t handshake_bytes_ = 0;
  Buffer sealed_;
  size_t covered_ = 0;  // The bytes at the start of the output that `sealed_` stands for.
  // These last: nothing is read after the first, and nothing written after either.
  Status failure_;
  Status send_failure_;
  TimePoint deadline_ = kNever;
  std::string expected_name_;
  std::shared_ptr<const TlsCredentials> credentials_;
  std::unique_ptr<const TlsInfo> info_;
};

}  // namespace trpc::internal
