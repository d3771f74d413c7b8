#pragma once

#include "trpc/config/config.h"
#include "trpc/config/keys.h"

namespace trpc::internal {

// `metrics` and `telemetry`, inside `plugins`.
void DeclareObserving(Keys& keys, Config& config);

}  // namespace trpc::internal
