#include "trpc/runtime/sync/mutex.h"

#include "trpc/runtime/check.h"
#include "trpc/runtime/this_task.h"

namespace trpc {
namespace {

using internal::WaitList;

// How often a woken waiter gives way to the holder before it claims the next turn. A hand-over leaves the mutex
// unused until its new holder is scheduled, so it is the last resort.
constexpr int kRetries = 16;

struct Locker : WaitList::Entry {
  // Whether waking it makes it the holder, rather than the contender.
  bool has_next_turn = false;
};

}  // namespace

bool Mutex::LockSlowly(TimePoint deadline) {
  {
    WaitList::Locked waiters(waiters_);
    if ((waiters.state() & kHeld) == 0) {
      waiters.state() |= kHeld;
      return true;
    }
    Locker locker;
    if (!waiters.Wait(locker, deadline)) return false;
  }
  return Contend(deadline);
}

// The caller gives up kContender only by taking the mutex or while another holds it, so an unlock always follows.
bool Mutex::Contend(TimePoint deadline) {
  for (int i = 0; i < kRetries && !HasPassed(deadline); ++i) {
    if (TryTake(kContender)) return true;
    Yield();
  }
  WaitList::Locked waiters(waiters_);
  const bool was_free = (waiters.state() & kHeld) == 0;
  waiters.state() = kHeld;
  if (was_free) return true;
  Locker locker;
  locker.has_next_turn = true;
  waiters.PushFront(locker);
  return waiters.Await(locker, deadline);
}

void Mutex::UnlockSlowly() {
  WaitList::Locked waiters(waiters_);
  TRPC_CHECK((waiters.state() & kHeld) != 0, "unlock of a Mutex that is not locked");
  if (waiters.empty() || (waiters.state() & kContender) != 0) {
    waiters.state() &= ~kHeld;
    return;
  }
  if (!waiters.front<Locker>()->has_next_turn) waiters.state() = kContender;
  waiters.WakeFront();
}

}  // namespace trpc
