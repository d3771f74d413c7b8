#include "trpc/service.h"

#include <fmt/core.h>

#include "trpc/codec/wire_code.h"

namespace trpc {

Status Unimplemented(const ServerContext& context) {
  return Status(StatusCode::kUnimplemented, fmt::format("{} is not implemented", context.method()))
      .WithWireCode(wire_code::kNoMethod);
}

}  // namespace trpc
