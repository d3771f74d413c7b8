#include "trpc/runtime/internal/cgroup.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

namespace trpc::internal {
namespace {

namespace fs = std::filesystem;

enum class Version : uint8_t { kV1, kV2 };

// Where a hierarchy, from its cgroup `top` down, appears in the file system.
struct Mount {
  Version version = Version::kV2;
  fs::path top;
  fs::path point;
};

bool NamesCpuController(const std::string& list) { return ("," + list + ",").find(",cpu,") != std::string::npos; }

// The kernel writes spaces and backslashes in a mount's paths in octal.
std::string Unescape(const std::string& field) {
  std::string text;
  return absl::CUnescape(field, &text) ? text : field;
}

// A line is "ID PARENT DEVICE TOP POINT OPTIONS [TAG]... - TYPE SOURCE OPTIONS": see proc(5).
std::vector<Mount> ReadMounts(const fs::path& root) {
  constexpr size_t kFewestFields = 10;
  std::vector<Mount> mounts;
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, ' ');
    if (fields.size() < kFewestFields) continue;
    const std::string& type = fields[fields.size() - 3];
    if (type != "cgroup2" && (type != "cgroup" || !NamesCpuController(fields.back()))) continue;
    mounts.push_back({.version = type == "cgroup2" ? Version::kV2 : Version::kV1,
                      .top = Unescape(fields[3]),
                      .point = root / fs::path(Unescape(fields[4])).relative_path()});
  }
  return mounts;
}

// A line is "ID:CONTROLLERS:PATH", and v2's names no controllers: see cgroups(7). Empty if there is no such line.
fs::path ReadOwnCgroup(const fs::path& root, Version version) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (version == Version::kV2 ? fields[1].empty() : NamesCpuController(fields[1])) return fields[2];
  }
  return {};
}

// No limit is written "max" in v2 and -1 in v1.
std::optional<double> ReadQuotaOf(const fs::path& cgroup, Version version) {
  int64_t quota = 0;
  int64_t period = 0;
  if (version == Version::kV2) {
    std::ifstream(cgroup / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(cgroup / "cpu.cfs_quota_us") >> quota;
    std::ifstream(cgroup / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<double>(quota) / static_cast<double>(period);
}

}  // namespace

std::optional<double> ReadCpuQuota(const fs::path& root) {
  std::optional<double> tightest;
  for (const Mount& mount : ReadMounts(root)) {
    const fs::path below = ReadOwnCgroup(root, mount.version).lexically_relative(mount.top);
    if (below.empty() || *below.begin() == "..") continue;  // The mount shows some other part of the hierarchy.
    fs::path cgroup = mount.point;
    for (const fs::path& step : "." / below) {
      cgroup /= step;
      if (const auto quota = ReadQuotaOf(cgroup, mount.version)) tightest = std::min(*quota, tightest.value_or(*quota));
    }
  }
  return tightest;
}

}  // namespace trpc::internal
