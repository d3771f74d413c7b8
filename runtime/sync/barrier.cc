#include "trpc/runtime/sync/barrier.h"

#include <utility>

#include "trpc/runtime/check.h"

namespace trpc {

using internal::WaitList;

Barrier::Barrier(ptrdiff_t parties, absl::AnyInvocable<void()> on_completion)
    : parties_(parties), missing_(parties), on_completion_(std::move(on_completion)) {
  TRPC_CHECK(parties >= 0, "a Barrier's count is negative");
}

Barrier::arrival_token Barrier::Arrive(ptrdiff_t count, ptrdiff_t leaving) noexcept {
  {
    WaitList::Locked waiters(waiters_);
    TRPC_CHECK(count > 0 && count <= missing_, "a Barrier's phase does not expect this many arrivals");
    parties_ -= leaving;
    missing_ -= count;
    if (missing_ != 0) return arrival_token{waiters.state()};
  }
  if (on_completion_) on_completion_();
  WaitList::Locked waiters(waiters_);
  missing_ = parties_;
  waiters.WakeAll();
  return arrival_token{waiters.state()++};
}

bool Barrier::Wait(arrival_token arrival, TimePoint deadline) const {
  WaitList::Locked waiters(waiters_);
  return arrival_token{waiters.state()} != arrival || waiters.Wait(deadline);
}

}  // namespace trpc
