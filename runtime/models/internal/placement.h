#pragma once

// What the thread models share: how many threads of a kind there are, and where each one runs.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/runtime/result.h"
#include "trpc/runtime/topology.h"

namespace trpc::internal {

// Of one kind.
inline constexpr size_t kMostThreads = 1024;
inline constexpr size_t kSmallestStack = size_t{32} << 10;
inline constexpr size_t kLargestStack = size_t{1} << 30;

// An option's value, and its YAML key for messages.
template <typename T>
struct Keyed {
  std::string_view key{};
  T value{};
};

struct PlacementRequest {
  // Such as "worker".
  std::string_view noun{};
  // 0 is one for every `cpus_per_thread` CPUs that `cpus` and the quota allow.
  Keyed<size_t> count{};
  size_t cpus_per_thread = 1;
  // Empty for all.
  Keyed<CpuList> cpus{};
  Keyed<bool> pinned{};
  // Left to other threads, if enough CPUs remain.
  CpuList avoid{};
  // Whether to use every node, rather than as few as can hold the threads.
  bool spread = false;
};

struct Placement {
  struct Node {
    uint32_t index = 0;
    // As GroupLayout::workers. Not empty.
    std::vector<CpuList> threads{};
  };

  std::vector<Node> nodes{};
  // Such as "2 workers (the cgroup allows 1.5 CPUs)".
  std::string summary{};
};

// Nodes get threads in proportion to their CPUs. A thread is bound to its node, unless that would restrict nothing.
Result<Placement> PlaceThreads(const Topology& topology, const PlacementRequest& request);

Status CheckStackSize(size_t fiber_stack_size);

// "1 worker", "2 workers".
std::string CountOf(size_t count, std::string_view noun);

}  // namespace trpc::internal
