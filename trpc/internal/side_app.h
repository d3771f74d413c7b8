#pragma once

#include <string>

#include "trpc/config/config.h"

namespace trpc::internal {

// For an App that does the framework's own work beside the application's, with which it shares no thread, queue, limit
// or filter. It has one thread, called `name`, and logs only what is critical.
Config SideAppConfig(const std::string& name, std::chrono::milliseconds stop_max_wait_time);

}  // namespace trpc::internal
