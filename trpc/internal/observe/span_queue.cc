#include "trpc/internal/observe/span_queue.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace trpc::internal {
namespace {

// Well under the 4 MiB that a gRPC collector takes by default.
constexpr size_t kLargestBatch = size_t{256} << 10;

}  // namespace

SpanQueue::SpanQueue(size_t max_size) : max_size_(max_size), batch_size_(std::min(kLargestBatch, max_size / 4)) {
  FollowSystemClock();
}

void SpanQueue::Push(std::string_view span) {
  const std::lock_guard lock(mutex_);
  if (closed_ || size_ + span.size() > max_size_) {
    ++counts_.dropped;
    return;
  }
  if (batches_.empty() || batches_.back().spans.size() + span.size() > batch_size_) {
    batches_.emplace_back().spans.reserve(batch_size_);
    if (batches_.size() == 2) changed_.notify_one();
  }
  batches_.back().spans.append(span);
  ++batches_.back().count;
  size_ += span.size();
}

void SpanQueue::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_one();
}

SpanCounts SpanQueue::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

std::optional<SpanQueue::Batch> SpanQueue::Pop(Duration interval) {
  std::unique_lock lock(mutex_);
  do {
    changed_.wait_for(lock, interval, [this] { return closed_ || batches_.size() > 1; });
    FollowSystemClock();
  } while (batches_.empty() && !closed_);
  if (batches_.empty()) return std::nullopt;
  Batch batch = std::move(batches_.front());
  batches_.pop_front();
  size_ -= batch.spans.size();
  return batch;
}

bool SpanQueue::WaitForClose(Duration pause) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, pause, [this] { return closed_; });
}

void SpanQueue::Settle(uint64_t exported, uint64_t failed) {
  const std::lock_guard lock(mutex_);
  counts_.exported += exported;
  counts_.failed += failed;
}

void SpanQueue::FollowSystemClock() {
  constexpr std::chrono::milliseconds kTolerance(1);
  const TimePoint before = Clock::now();
  const Duration epoch = std::chrono::system_clock::now().time_since_epoch() - before.time_since_epoch();
  // A thread that was preempted between the two clocks has learnt nothing.
  const bool exact = Clock::now() - before < kTolerance || epoch_.load() == Duration();
  if (exact && std::chrono::abs(epoch - epoch_.load()) > kTolerance) epoch_ = epoch;
}

}  // namespace trpc::internal
