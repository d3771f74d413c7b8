#pragma once

#include "trpc/config/config.h"
#include "trpc/config/keys.h"

namespace trpc::internal {

// Among the keys of `server`.
void DeclareAdmin(Keys& keys, Config& config);

}  // namespace trpc::internal
