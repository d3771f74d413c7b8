#pragma once

#include <cstdint>
#include <string_view>

#include "trpc/ctl/load/outcome.h"

namespace trpc::ctl {

// Readies the process for runs. The first SIGINT or SIGTERM then ends the one under way, and a second the process.
void PrepareForRuns();
bool Interrupted();

// Connects, warms up and measures, at `rate` calls a second or, at 0, as fast as replies come. Fails only if it cannot
// connect. `label` begins its line of progress.
Result<Outcome> RunLoad(const LoadPlan& plan, uint32_t rate, std::string_view label);

}  // namespace trpc::ctl
