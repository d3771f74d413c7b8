#include "trpc/internal/observe/recent_calls.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace trpc::internal {

void RecentCallLog::Add(RecentCall call) {
  constexpr size_t kKept = 200;
  const std::lock_guard lock(mutex_);
  std::deque<RecentCall>& calls = calls_[call.slow ? 1 : 0];
  if (calls.size() == kKept) calls.pop_back();
  calls.push_front(std::move(call));
}

std::vector<RecentCall> RecentCallLog::All() const {
  std::vector<RecentCall> all;
  {
    const std::lock_guard lock(mutex_);
    for (const std::deque<RecentCall>& calls : calls_) all.insert(all.end(), calls.begin(), calls.end());
  }
  std::ranges::sort(all, std::greater(), &RecentCall::end_time);
  return all;
}

}  // namespace trpc::internal
