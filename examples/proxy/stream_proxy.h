#pragma once

// Forwards a stream of any shape. It reads only as fast as it can write, so flow control reaches from end to end.

#include <memory>
#include <tuple>

#include "trpc/runtime/spawn.h"
#include "trpc/server_context.h"
#include "trpc/stub.h"

namespace proxy {

inline trpc::Status ForwardStream(const trpc::Stub& backend, trpc::ServerContext& context,
                                  const trpc::ServerStream<trpc::Buffer, trpc::Buffer>& caller) {
  trpc::CallOptions options = context.Child();
  options.metadata = context.metadata();
  options.content_type = context.format().content_type;
  const auto callee = std::make_shared<trpc::ClientStream<trpc::Buffer, trpc::Buffer>>(
      backend.Open(context.method(), trpc::CallShape::kBidiStream, options));

  // Not joined: the backend may finish while the caller is silent, and the handler's end then ends this read.
  std::ignore = trpc::Spawn([caller, callee] {
    for (trpc::Buffer message; caller.Read(message);) {
      if (!callee->Write(message)) return;
    }
    caller.status().ok() ? callee->CloseWrites() : callee->Cancel();
  });

  caller.SendMetadata(callee->metadata());
  for (trpc::Buffer message; callee->Read(message);) {
    if (!caller.Write(message)) callee->Cancel();
  }
  context.reply_trailers() = callee->trailers();
  return callee->status();
}

}  // namespace proxy
