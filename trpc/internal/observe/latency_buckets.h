#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "trpc/metrics_snapshot.h"

namespace trpc::internal {

// The bucket of a LatencyDistribution. It counts in units of 1024 ns: the first eight are one unit wide, and after that
// the number's top three bits decide.
inline size_t FineBucket(uint64_t nanos) {
  const uint64_t units = nanos >> 10;
  const auto shift = static_cast<size_t>(std::bit_width(units | 4)) - 3;
  return std::min<size_t>(4 * shift + (units >> shift), LatencyDistribution::kBuckets - 1);
}

// Finds the bucket of `histogram_module_cfg` without a search.
class ConfiguredBuckets {
 public:
  explicit ConfiguredBuckets(std::span<const double> milliseconds);

  // With the one that has no bound.
  size_t size() const { return bounds_.size(); }
  size_t Find(uint64_t nanos, size_t fine_bucket) const {
    size_t bucket = first_[fine_bucket];
    while (nanos > bounds_[bucket]) ++bucket;
    return bucket;
  }

 private:
  std::vector<uint64_t> bounds_;
  std::array<uint8_t, LatencyDistribution::kBuckets> first_{};
};

}  // namespace trpc::internal
