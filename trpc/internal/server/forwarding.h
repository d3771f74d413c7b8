#pragma once

#include <string_view>

namespace trpc::internal {

// Whether a request's metadata with this key, in any letter case, belongs in the calls made on its behalf. Credentials
// do not, nor what describes only the hop or the body that it came with.
bool IsForwarded(std::string_view key);

}  // namespace trpc::internal
