#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "trpc/runtime/result.h"

namespace trpc::internal {

// The first `size` bytes of a file, or all if it is shorter. `what`, such as "the config", is for the message.
Result<std::string> ReadFileStart(std::string_view what, const std::string& path, size_t size);
// A text file of at most 1 MiB, without its byte order mark. No message quotes what it holds.
Result<std::string> ReadSecretFile(std::string_view what, const std::string& path);

}  // namespace trpc::internal
