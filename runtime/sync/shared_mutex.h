#pragma once

#include <cstdint>

#include "trpc/runtime/sync/internal/wait_list.h"
#include "trpc/runtime/sync/timeout.h"

namespace trpc {

// A std::shared_timed_mutex that parks the task and not the thread. Turns go in order of arrival, with neighbouring
// readers together, so neither side starves. A reader must therefore not lock again: a writer may have come between.
class SharedMutex {
 public:
  constexpr SharedMutex() = default;

  void lock() { Acquire(kWriter, kNever); }
  [[nodiscard]] bool try_lock() { return Acquire(kWriter, internal::kWithoutWaiting); }
  [[nodiscard]] bool try_lock_for(AnyDuration timeout) { return Acquire(kWriter, timeout.FromNow()); }
  [[nodiscard]] bool try_lock_until(AnyTimePoint deadline) { return Acquire(kWriter, deadline.get()); }
  void unlock() { Release(kWriter); }

  void lock_shared() { Acquire(kReader, kNever); }
  [[nodiscard]] bool try_lock_shared() { return Acquire(kReader, internal::kWithoutWaiting); }
  [[nodiscard]] bool try_lock_shared_for(AnyDuration timeout) { return Acquire(kReader, timeout.FromNow()); }
  [[nodiscard]] bool try_lock_shared_until(AnyTimePoint deadline) { return Acquire(kReader, deadline.get()); }
  void unlock_shared() { Release(kReader); }

 private:
  // The state is the sum of the holders' weights. A writer's leaves room for nobody else.
  static constexpr uint64_t kReader = 1;
  static constexpr uint64_t kWriter = internal::WaitList::kMaxState;

  bool Acquire(uint64_t weight, TimePoint deadline);
  void Release(uint64_t weight);

  internal::WaitList waiters_;
};

}  // namespace trpc
