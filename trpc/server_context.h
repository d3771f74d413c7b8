#pragma once

#include <optional>
#include <stop_token>
#include <string_view>

#include "trpc/call_options.h"
#include "trpc/codec/frame.h"
#include "trpc/connection.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/net/address.h"
#include "trpc/span.h"

namespace trpc {

// What a handler knows of its call. Valid until the handler returns, or until the future it returned completes.
class ServerContext {
 public:
  ServerContext(const ServerContext&) = delete;
  ServerContext& operator=(const ServerContext&) = delete;

  // Such as "/helloworld.Greeter/SayHello".
  std::string_view method() const { return request_.method; }
  // Whether the caller expects no reply.
  bool one_way() const { return request_.one_way; }
  // The name that the caller gives itself.
  std::string_view caller() const { return request_.caller; }
  const Address& peer() const;
  // The caller's verified certificate. Null unless the entry has `ssl.mutual_auth`.
  const PeerIdentity* peer_identity() const;
  Connection connection() const;
  // How the request's body is written. The reply's is written the same way, unless the handler says otherwise.
  BodyFormat format() const { return request_.format; }
  const Metadata& metadata() const { return request_.metadata; }
  const Buffer& attachment() const { return request_.attachment; }

  Metadata& reply_metadata() { return reply_.metadata; }
  // Sent after the last message, and with an error too.
  Metadata& reply_trailers() { return reply_.trailers; }
  Buffer& reply_attachment() { return reply_.attachment; }
  // A raw handler compresses its reply itself, and this only labels it.
  void set_reply_compression(Compression compression) { reply_compression_ = compression; }
  BodyFormat reply_format() const {
    BodyFormat format = request_.format;
    format.compression = reply_compression_.value_or(format.compression);
    return format;
  }

  // When the caller stops waiting, or kNever.
  TimePoint deadline() const { return deadline_; }
  // Stopped when the caller cancels or its connection is lost. A passing deadline does not stop it.
  std::stop_token cancellation() const;
  // Whether nobody waits for the reply any more: the deadline has passed or the call is cancelled.
  bool IsCancelled() const;

  // The call's part of its trace.
  const Span& span() const;
  // Options for a call made on this one's behalf: it inherits the deadline, the cancellation, the trace and the
  // metadata, apart from credentials.
  CallOptions Child() const;

 protected:
  ServerContext() = default;
  ~ServerContext() = default;

  internal::ServerConnection* connection_ = nullptr;
  TimePoint deadline_ = kNever;
  std::optional<Compression> reply_compression_;
  Frame request_;
  Frame reply_;
};

}  // namespace trpc
