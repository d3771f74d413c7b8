#pragma once

// The idle workers of one group. They sleep in the group's poller if it has one, and otherwise each on its own futex.
//
// No wake-up is lost: a worker counts itself in and then looks for work once more, while a producer publishes work and
// then looks for sleepers, all sequentially consistent. Wake-ups are throttled: while one worker is on its way no other
// is woken, so that worker must call WakeOne itself if it leaves work behind.

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/poller.h"
#include "trpc/runtime/internal/spin_lock.h"

namespace trpc::internal {

class alignas(64) Sleepers {
 public:
  // One worker's place.
  struct Bed {
    std::atomic<uint32_t> occupied = 0;
    bool summoned = false;  // By WakeOne.
    size_t appetite = 1;    // The most events to take in the next wait.
    std::array<epoll_event, 256> events;
  };

  Sleepers(Poller* poller, size_t workers) : poller_(poller), shared_(workers > 1) {}

  bool any() const { return count_.load() != 0; }

  // Sleeps unless `has_work` says so. May return early.
  Poller::News Sleep(Bed& bed, absl::FunctionRef<bool()> has_work, TimePoint deadline);
  // Polls without sleeping. The caller may be taking a wake-up that was meant for a sleeper.
  Poller::News Poll(Bed& bed);

  void WakeOne() {
    if (any() && !waking_.load()) Summon();
  }
  // Only without a poller.
  void Wake(Bed& bed);
  // The sleepers' `has_work` must be true from now on.
  void WakeAll();

 private:
  Poller::News WaitInPoller(Bed& bed, TimePoint deadline);
  void Summon();
  bool Remove(Bed& bed);

  Poller* const poller_;
  const bool shared_;
  std::atomic<uint32_t> count_ = 0;
  std::atomic<bool> waking_ = false;
  SpinLock lock_;
  std::vector<Bed*> beds_;  // The last to lie down is woken first: its caches are warm, and the rest stay asleep.
};

}  // namespace trpc::internal
