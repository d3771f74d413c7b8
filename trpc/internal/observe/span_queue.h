#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "trpc/metrics_snapshot.h"
#include "trpc/runtime/clock.h"

namespace trpc::internal {

// Encoded spans on their way from any thread to the exporter's. Every span that is pushed is counted in the end as
// exported, dropped or failed.
class SpanQueue {
 public:
  struct Batch {
    std::string spans;
    uint64_t count = 0;
  };

  explicit SpanQueue(size_t max_size);

  void Push(std::string_view span);
  // For spans' times. It follows the system clock's steps, but not its drift of under a millisecond.
  uint64_t UnixNanos(TimePoint time) const {
    return (time + epoch_.load(std::memory_order_relaxed)).time_since_epoch().count();
  }
  // Later spans are dropped.
  void Close();
  SpanCounts counts() const;

  // For the exporter.

  // Waits for a full batch, or for `interval` and any batch. None once the queue is closed and empty.
  std::optional<Batch> Pop(Duration interval);
  // Whether the queue was closed, by the end of `pause`.
  bool WaitForClose(Duration pause);
  void Settle(uint64_t exported, uint64_t failed);

 private:
  void FollowSystemClock();

  const size_t max_size_;
  const size_t batch_size_;
  std::atomic<Duration> epoch_{};
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> batches_;
  size_t size_ = 0;
  bool closed_ = false;
  SpanCounts counts_;
};

}  // namespace trpc::internal
