#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "trpc/runtime/buffer.h"

namespace trpc::internal {

// Makes `buffer` contiguous, for a library that reads no chains, and returns its bytes: never at a null pointer.
inline std::string_view Flatten(Buffer& buffer) {
  if (buffer.empty()) return "";
  if (buffer.front().size() != buffer.size()) {
    Buffer flat;
    buffer.CopyTo(flat.Reserve(buffer.size()).first(buffer.size()));
    flat.Commit(buffer.size());
    buffer = std::move(flat);
  }
  return buffer.front();
}

}  // namespace trpc::internal
