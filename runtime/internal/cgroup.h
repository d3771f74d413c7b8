#pragma once

#include <filesystem>
#include <optional>

namespace trpc::internal {

// How many CPUs' worth of time this process may use: the tightest quota of its cgroup (v1 or v2) and of the ancestors
// that it can see. /proc and the cgroup mounts are looked for under `root`.
std::optional<double> ReadCpuQuota(const std::filesystem::path& root = "/");

}  // namespace trpc::internal
