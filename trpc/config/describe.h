#pragma once

#include <string>

#include "trpc/config/config.h"
#include "trpc/plugins.h"
#include "trpc/runtime/result.h"
#include "trpc/runtime/topology.h"

namespace trpc {

// A config from a file as YAML with its defaults filled in. Comments follow with the keys that were not read and with
// where each thread would run. Fails if a thread model does not fit `topology`.
Result<std::string> DescribeConfig(const Config& config, const Topology& topology);
// The same on this machine.
Result<std::string> DescribeConfig(const Config& config);

// Markdown tables of every key, with those of the thread models in `plugins`.
std::string DescribeKeys(Plugins plugins = {});

}  // namespace trpc
