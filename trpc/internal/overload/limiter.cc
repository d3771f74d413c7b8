#include "trpc/internal/overload/limiter.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "trpc/codec/wire_code.h"
#include "trpc/runtime/internal/spin_lock.h"

namespace trpc::internal {
namespace {

Status TooManyAtOnce() {
  return Status(StatusCode::kResourceExhausted, "the server's concurrency limit is reached")
      .WithWireCode(wire_code::kServerOverload)
      .WithNotRun();
}

// Allows `limit` calls in the latest `slots` slots of time, of which the last is under way.
class RateLimiter final : public Limiter {
 public:
  RateLimiter(uint32_t limit, Duration slot_length, size_t slots)
      : limit_(limit), slot_length_(slot_length), counts_(slots) {}

  Status Acquire(TimePoint now) override {
    {
      const std::lock_guard lock(lock_);
      const size_t slot = SlotOf(now);
      if (slot > latest_ + counts_.size()) latest_ = slot - counts_.size();
      while (latest_ < slot) total_ -= std::exchange(counts_[++latest_ % counts_.size()], 0);
      if (total_ < limit_) {
        ++total_;
        ++counts_[latest_ % counts_.size()];
        return {};
      }
    }
    return Status(StatusCode::kResourceExhausted, "the server's rate limit is reached")
        .WithWireCode(wire_code::kServerRateLimited)
        .WithNotRun();
  }

  void Refund(TimePoint now) override {
    const std::lock_guard lock(lock_);
    uint32_t& count = counts_[SlotOf(now) % counts_.size()];
    if (SlotOf(now) + counts_.size() <= latest_ || count == 0) return;
    --count;
    --total_;
  }

 private:
  size_t SlotOf(TimePoint time) const { return static_cast<size_t>(time.time_since_epoch() / slot_length_); }

  const uint32_t limit_;
  const Duration slot_length_;
  SpinLock lock_;
  std::vector<uint32_t> counts_;
  size_t latest_ = 0;
  uint32_t total_ = 0;
};

class ConcurrencyLimiter final : public Limiter {
 public:
  explicit ConcurrencyLimiter(uint32_t limit) : limit_(limit) {}

  Status Acquire(TimePoint /*now*/) override {
    for (uint32_t calls = calls_.load(std::memory_order_relaxed); calls < limit_;) {
      if (calls_.compare_exchange_weak(calls, calls + 1)) return {};
    }
    return TooManyAtOnce();
  }
  void Release(const Stay& /*stay*/) override { --calls_; }
  void Refund(TimePoint /*now*/) override { --calls_; }

 private:
  const uint32_t limit_;
  std::atomic<uint32_t> calls_ = 0;
};

// Finds the concurrency at which calls still meet their deadlines, as TCP finds its window. A miss halves the limit,
// once for all the calls that were already under way. Calls that leave a quarter of their time unused raise it again.
class AdaptiveLimiter final : public Limiter {
 public:
  explicit AdaptiveLimiter(uint32_t most) : most_(most), limit_(most) {}

  Status Acquire(TimePoint /*now*/) override {
    {
      const std::lock_guard lock(lock_);
      if (calls_ < limit_) {
        ++calls_;
        return {};
      }
    }
    return TooManyAtOnce();
  }

  void Release(const Stay& stay) override {
    // For each call, and so a tenth for each round of calls.
    constexpr double kGrowth = 0.1;
    const std::lock_guard lock(lock_);
    if (stay.end >= stay.deadline) {
      if (stay.start >= lowered_at_) {
        limit_ = std::max(std::min<double>(limit_, calls_) / 2, 1.0);
        lowered_at_ = stay.end;
      }
    } else if (stay.deadline - stay.end > (stay.end - stay.start) / 3) {
      limit_ = std::min(limit_ + kGrowth, most_);
    }
    --calls_;
  }

  void Refund(TimePoint /*now*/) override {
    const std::lock_guard lock(lock_);
    --calls_;
  }

 private:
  const double most_;
  SpinLock lock_;
  double limit_;
  uint32_t calls_ = 0;
  TimePoint lowered_at_;
};

}  // namespace

std::unique_ptr<Limiter> Limiter::Make(LimiterConfig config) {
  using namespace std::chrono_literals;
  using enum LimiterConfig::Kind;
  switch (config.kind) {
    case kNone:
      break;
    case kSeconds:
      return std::make_unique<RateLimiter>(config.limit, 1s, 1);
    case kSmooth:
      return std::make_unique<RateLimiter>(config.limit, 10ms, 101);
    case kConcurrency:
      return std::make_unique<ConcurrencyLimiter>(config.limit);
    case kAdaptive:
      return std::make_unique<AdaptiveLimiter>(config.limit);
  }
  return nullptr;
}

}  // namespace trpc::internal
