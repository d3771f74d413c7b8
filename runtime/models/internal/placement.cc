#include "trpc/runtime/models/internal/placement.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

namespace trpc::internal {
namespace {

struct ThreadCount {
  size_t value = 0;
  std::string reason;
};

// One node's part of the CPUs and of the threads.
struct Share {
  uint32_t node = 0;
  CpuList cpus;
  size_t threads = 0;
};

Status Invalid(std::string message) { return {StatusCode::kInvalidArgument, std::move(message)}; }

CpuList Without(const CpuList& cpus, const CpuList& removed) {
  CpuList rest;
  std::ranges::set_difference(cpus, removed, std::back_inserter(rest));
  return rest;
}

Result<CpuList> ChooseCpus(const CpuList& usable, const PlacementRequest& request) {
  if (usable.empty()) return Invalid("the topology has no CPUs");
  CpuList cpus = request.cpus.value.empty() ? usable : request.cpus.value;
  std::ranges::sort(cpus);
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  if (const CpuList unusable = Without(cpus, usable); !unusable.empty()) {
    return Invalid(fmt::format("{} includes {}, but this process may only use {}", request.cpus.key,
                               FormatCpuList(unusable), FormatCpuList(usable)));
  }
  CpuList unshared = Without(cpus, request.avoid);
  return unshared.size() >= std::max<size_t>(request.count.value, 1) ? unshared : cpus;
}

ThreadCount CountThreads(const Topology& topology, size_t cpus, const PlacementRequest& request) {
  if (request.count.value != 0) return {request.count.value, fmt::format("set by {}", request.count.key)};
  std::string reason = request.cpus.value.empty() ? fmt::format("{} available", CountOf(cpus, "CPU"))
                                                  : fmt::format("{} in {}", CountOf(cpus, "CPU"), request.cpus.key);
  if (const auto quota = topology.cpu_quota; quota && *quota < static_cast<double>(cpus)) {
    cpus = static_cast<size_t>(std::ceil(*quota));
    reason = fmt::format("the cgroup allows {:g} CPU{}", *quota, *quota == 1 ? "" : "s");
  }
  return {std::clamp<size_t>(cpus / request.cpus_per_thread, 1, kMostThreads), std::move(reason)};
}

std::vector<Share> ShareOut(const Topology& topology, const CpuList& cpus, size_t threads,
                            const PlacementRequest& request) {
  // Pinned threads get the same CPUs on every start.
  const size_t first = request.pinned.value ? 0 : topology.home_node;
  std::vector<Share> shares;
  for (size_t step = 0, room = 0; step < topology.nodes.size() && (request.spread || room < threads); ++step) {
    Share share{.node = static_cast<uint32_t>((first + step) % topology.nodes.size()), .cpus = {}};
    std::ranges::set_intersection(topology.nodes[share.node], cpus, std::back_inserter(share.cpus));
    room += share.cpus.size();
    if (!share.cpus.empty()) shares.push_back(std::move(share));
  }
  const auto less_loaded = [](const Share& a, const Share& b) {
    return a.threads * b.cpus.size() < b.threads * a.cpus.size();
  };
  for (size_t i = 0; i < threads; ++i) ++std::ranges::min_element(shares, less_loaded)->threads;
  std::erase_if(shares, [](const Share& share) { return share.threads == 0; });
  std::ranges::sort(shares, {}, &Share::node);
  return shares;
}

}  // namespace

Result<Placement> PlaceThreads(const Topology& topology, const PlacementRequest& request) {
  const CpuList usable = topology.Cpus();
  const Result<CpuList> cpus = ChooseCpus(usable, request);
  if (!cpus.ok()) return cpus.status();

  const ThreadCount count = CountThreads(topology, cpus->size(), request);
  if (count.value > kMostThreads) {
    return Invalid(fmt::format("{} is {}, but the most is {}", request.count.key, count.value, kMostThreads));
  }
  if (request.pinned.value && count.value > cpus->size()) {
    return Invalid(fmt::format(
        "{} needs a CPU for each {}, but {} is {} and {} only {}", request.pinned.key, request.noun, request.count.key,
        count.value,
        request.cpus.value.empty() ? std::string("this process may use") : fmt::format("{} has", request.cpus.key),
        CountOf(cpus->size(), "CPU")));
  }

  Placement placement{.summary = fmt::format("{} ({})", CountOf(count.value, request.noun), count.reason)};
  for (const Share& share : ShareOut(topology, *cpus, count.value, request)) {
    std::vector<CpuList> threads(share.threads, share.cpus == usable ? CpuList() : share.cpus);
    if (request.pinned.value) {
      for (size_t i = 0; i < threads.size(); ++i) threads[i] = {share.cpus[i]};
    }
    placement.nodes.push_back({.index = share.node, .threads = std::move(threads)});
  }
  return placement;
}

Status CheckStackSize(size_t fiber_stack_size) {
  if (fiber_stack_size >= kSmallestStack && fiber_stack_size <= kLargestStack) return {};
  return Invalid(fmt::format("fiber_stack_size is {}, but must be from {} to {} bytes", fiber_stack_size,
                             kSmallestStack, kLargestStack));
}

std::string CountOf(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace trpc::internal
