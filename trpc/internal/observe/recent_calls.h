#pragma once

#include <array>
#include <deque>
#include <mutex>
#include <vector>

#include "trpc/metrics_snapshot.h"

namespace trpc::internal {

// Slow calls are kept apart from those that only failed, so that a flood of quick failures does not push them out.
class RecentCallLog {
 public:
  void Add(RecentCall call);
  // Newest first.
  std::vector<RecentCall> All() const;

 private:
  mutable std::mutex mutex_;
  // By RecentCall::slow.
  std::array<std::deque<RecentCall>, 2> calls_;
};

}  // namespace trpc::internal
