#include "trpc/service.h"

#include <fmt/core.h>

#include "trpc/codec/wire_code.h"

namespace trpc {

Method Method::OfRawStream(std::string path, CallShape shape, RawStreamHandler handler) {
  TRPC_CHECK(shape != CallShape::kUnary, "a stream's shape is not unary");
  RawHandler call = [handler = std::move(handler)](ServerContext& context, const Buffer&, Buffer&) {
    ServerStream<Buffer, Buffer> stream(context);
    return handler(context, stream);
  };
  return {.path = std::move(path), .handler = std::move(call), .shape = shape};
}

Status Unimplemented(const ServerContext& context) {
  return Status(StatusCode::kUnimplemented, fmt::format("{} is not implemented", context.method()))
      .WithWireCode(wire_code::kNoMethod);
}

}  // namespace trpc
