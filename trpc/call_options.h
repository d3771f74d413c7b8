#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>

#include "trpc/codec/format.h"
#include "trpc/codec/metadata.h"
#include "trpc/internal/own_address.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/clock.h"

namespace trpc {

// What a reply carries beside its message.
struct ReplyExtras {
  Metadata metadata;
  Buffer attachment;
  // What followed the message. A unary reply over tRPC has them among its metadata instead.
  Metadata trailers;
};

// A call copies its options before it returns.
struct CallOptions {
  // Replaces the client's configured timeout. Duration::max() means none.
  std::optional<Duration> timeout{};
  // Ends the call sooner than its timeout would.
  TimePoint deadline = kNever;
  // Ends the call with kCancelled.
  std::stop_token cancellation{};
  Metadata metadata{};
  // Bytes sent beside the message, neither copied nor compressed.
  Buffer attachment{};
  ContentType content_type = ContentType::kProtobuf;
  Compression compression = Compression::kNone;
  // Calls with the same key go to the same endpoint while it is reachable.
  std::string_view routing_key{};
  // Whether the method may safely run twice. Replaces what its .proto file and `idempotent_methods` say.
  std::optional<bool> idempotent{};
  // Replaces the client's. Zero is never.
  std::optional<Duration> backup_request_delay{};
  // Filled when the call ends, and so must outlive it.
  ReplyExtras* reply_extras = nullptr;

  // GCC 12.2 builds a braced temporary inside a co_await expression from bitwise copies of other temporaries, and then
  // destroys both. Such options own nothing.
  internal::OwnAddress own_address{};
  ~CallOptions() {
    if (own_address.intact()) return;
    std::construct_at(&cancellation);
    std::construct_at(&metadata);
    std::construct_at(&attachment);
  }
};

}  // namespace trpc
