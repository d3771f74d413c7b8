#pragma once

#include <functional>

#include "trpc/app.h"
#include "trpc/plugins.h"

namespace trpc {

// A server's whole main(): reads --config=FILE or uses the defaults, lets `setup` serve and connect, listens until
// SIGTERM or SIGINT, then drains. Reports any error, and returns the exit code. It parses the program's own gflags too.
//
// Call it before starting any thread: it blocks the two signals, and only later threads inherit that. If tasks outlive
// the drain, or a second signal cuts it short, it ends the process with code 0 instead of returning, so that no
// destructor runs under threads that are still at work.
int Main(int argc, char** argv, const std::function<Status(App&)>& setup, Plugins plugins = {});

}  // namespace trpc
