#pragma once

#include <absl/functional/any_invocable.h>

#include <cstddef>
#include <cstdint>

#include "trpc/runtime/sync/internal/wait_list.h"
#include "trpc/runtime/sync/timeout.h"

namespace trpc {

// A std::barrier that parks the task and not the thread: a meeting point that is used phase after phase.
class Barrier {
 public:
  // The phase in which a party arrived.
  enum class arrival_token : uint64_t {};  // NOLINT(readability-identifier-naming): as in std::barrier.

  // The last to arrive in each phase runs `on_completion` before anyone is released. It may wait, but not throw.
  explicit Barrier(ptrdiff_t parties, absl::AnyInvocable<void()> on_completion = nullptr);

  void arrive_and_wait() { wait(arrive()); }
  [[nodiscard]] arrival_token arrive(ptrdiff_t count = 1) { return Arrive(count, 0); }
  // Arrives, and takes no part in later phases.
  void arrive_and_drop() { Arrive(1, 1); }

  void wait(arrival_token arrival) const { Wait(arrival, kNever); }
  // These return whether the phase ended. If not, the arrival still counts and may be waited on again.
  [[nodiscard]] bool wait_for(arrival_token arrival, AnyDuration timeout) const {
    return Wait(arrival, timeout.FromNow());
  }
  [[nodiscard]] bool wait_until(arrival_token arrival, AnyTimePoint deadline) const {
    return Wait(arrival, deadline.get());
  }

 private:
  arrival_token Arrive(ptrdiff_t count, ptrdiff_t leaving) noexcept;
  bool Wait(arrival_token arrival, TimePoint deadline) const;

  // The state is the phase. Its lock guards the two counts.
  mutable internal::WaitList waiters_;
  ptrdiff_t parties_;
  ptrdiff_t missing_;
  absl::AnyInvocable<void()> on_completion_;
};

}  // namespace trpc
