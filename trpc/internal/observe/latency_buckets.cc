#include "trpc/internal/observe/latency_buckets.h"

#include <cmath>
#include <limits>

namespace trpc::internal {

ConfiguredBuckets::ConfiguredBuckets(std::span<const double> milliseconds) {
  for (const double bound : milliseconds)
    bounds_.push_back(static_cast<uint64_t>(std::round(std::min(bound * 1e6, 1e19))));
  bounds_.push_back(std::numeric_limits<uint64_t>::max());
  for (size_t fine = 0; fine < first_.size(); ++fine) {
    const auto start = static_cast<uint64_t>(LatencyDistribution::BucketStart(fine).count());
    first_[fine] = static_cast<uint8_t>(std::ranges::lower_bound(bounds_, start) - bounds_.begin());
  }
}

}  // namespace trpc::internal
