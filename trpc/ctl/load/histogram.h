#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "trpc/runtime/clock.h"

namespace trpc::ctl {

// Counts any number of latencies in bounded memory. Each power of two is cut into 128 buckets, so a percentile is never
// below the true one and less than 1% above it.
class LatencyHistogram {
 public:
  void Add(Duration latency) {
    const auto ticks = static_cast<uint64_t>(std::max<Duration::rep>(latency.count(), 0));
    const int shift = static_cast<int>(std::bit_width(ticks >> (kPrecisionBits + 1)));
    const size_t bucket = (static_cast<size_t>(shift) << kPrecisionBits) + (ticks >> shift);
    if (bucket >= buckets_.size()) [[unlikely]]
      buckets_.resize(bucket + 1);
    ++buckets_[bucket];
    ++count_;
    sum_ += static_cast<double>(ticks);
    max_ = std::max(max_, latency);
  }

  void Merge(const LatencyHistogram& other) {
    buckets_.resize(std::max(buckets_.size(), other.buckets_.size()));
    for (size_t i = 0; i < other.buckets_.size(); ++i) buckets_[i] += other.buckets_[i];
    count_ += other.count_;
    sum_ += other.sum_;
    max_ = std::max(max_, other.max_);
  }

  uint64_t count() const { return count_; }
  // These three are zero when nothing was added.
  Duration mean() const { return Duration(count_ == 0 ? 0 : std::llround(sum_ / static_cast<double>(count_))); }
  Duration max() const { return max_; }
  // What `fraction` of the latencies, from 0 to 1, do not exceed.
  Duration Percentile(double fraction) const {
    const uint64_t rank = std::max<uint64_t>(std::llround(std::ceil(fraction * static_cast<double>(count_))), 1);
    uint64_t seen = 0;
    for (size_t i = 0; i < buckets_.size(); ++i) {
      seen += buckets_[i];
      if (seen < rank) continue;
      const size_t shift = std::max<size_t>(i >> kPrecisionBits, 1) - 1;
      const uint64_t top = ((i - (shift << kPrecisionBits) + 1) << shift) - 1;
      return std::min(Duration(static_cast<Duration::rep>(top)), max_);
    }
    return max_;
  }

 private:
  static constexpr int kPrecisionBits = 7;

  std::vector<uint64_t> buckets_;
  uint64_t count_ = 0;
  double sum_ = 0;
  Duration max_{};
};

}  // namespace trpc::ctl
