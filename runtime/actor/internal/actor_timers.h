#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/any_invocable.h>

#include <cstdint>

#include "trpc/runtime/actor/actor.h"
#include "trpc/runtime/clock.h"

namespace trpc::internal {

// One actor's timers, used only from its handlers. A timer that is due becomes a message, or gets in line for the
// mailbox, so there is never more than one message for each.
class ActorTimers {
 public:
  explicit ActorTimers(Cell& cell) : cell_(cell) {}
  ActorTimers(const ActorTimers&) = delete;
  ActorTimers& operator=(const ActorTimers&) = delete;
  ~ActorTimers();

  // A zero period is once.
  TimerId Start(Duration delay, Duration period, absl::AnyInvocable<void()> callback);
  bool Cancel(TimerId id);

 private:
  class Entry;

  Cell& cell_;
  absl::flat_hash_map<TimerId, Entry*> entries_;
  uint64_t last_id_ = 0;
};

}  // namespace trpc::internal
