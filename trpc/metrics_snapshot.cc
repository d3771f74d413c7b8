#include "trpc/metrics_snapshot.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

namespace trpc {
namespace {

uint64_t Total(std::span<const uint64_t> counts) { return std::reduce(counts.begin(), counts.end()); }

void Subtract(std::span<uint64_t> counts, std::span<const uint64_t> earlier) {
  std::ranges::transform(counts, earlier, counts.begin(), std::minus());
}

}  // namespace

std::string_view CallSideName(CallSide side) { return side == CallSide::kServer ? "server" : "client"; }

std::string_view RefusalName(Refusal refusal) {
  constexpr std::array<std::string_view, kRefusalCount> kNames = {
      "max_connections", "bad_input", "unknown_method", "unauthorized", "rate_limited",
      "overloaded",      "expired",   "cancelled",      "stopping",     "other"};
  return kNames.at(static_cast<size_t>(refusal));
}

Duration LatencyDistribution::BucketStart(size_t bucket) {
  const size_t units = bucket < 4 ? bucket : (4 + bucket % 4) << (bucket / 4 - 1);
  return std::chrono::nanoseconds(units << 10);
}

Duration LatencyDistribution::Percentile(double share) const {
  double rank = std::clamp(share, 0.0, 1.0) * static_cast<double>(Total(counts));
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    const auto count = static_cast<double>(counts[bucket]);
    if (count > 0 && rank <= count) {
      const Duration width = BucketStart(bucket + 1) - BucketStart(bucket);
      return BucketStart(bucket) + std::chrono::round<Duration>(width * (rank / count));
    }
    rank -= count;
  }
  return {};
}

uint64_t MethodSnapshot::calls() const { return Total(by_code); }

MethodSnapshot MethodSnapshot::Since(const MethodSnapshot& earlier) const {
  MethodSnapshot change = *this;
  Subtract(change.by_code, earlier.by_code);
  Subtract(change.latency.counts, earlier.latency.counts);
  Subtract(change.configured_buckets, earlier.configured_buckets);
  change.total_seconds -= earlier.total_seconds;
  return change;
}

}  // namespace trpc
