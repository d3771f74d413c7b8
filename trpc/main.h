#pragma once

#include <functional>

#include "trpc/app.h"

namespace trpc {

// A server's whole main(): reads --config=FILE or uses the defaults, lets `setup` serve and connect, listens until
// SIGTERM or SIGINT, then drains. Reports any error, and returns the exit code.
int Main(int argc, char** argv, const std::function<Status(App&)>& setup);

}  // namespace trpc
