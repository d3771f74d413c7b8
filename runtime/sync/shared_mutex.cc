#include "trpc/runtime/sync/shared_mutex.h"

#include "trpc/runtime/check.h"

namespace trpc {
namespace {

using internal::WaitList;

struct WeightedLocker : WaitList::Entry {
  uint64_t weight = 0;
};

bool TryAdmit(WaitList::Locked& waiters, uint64_t weight) {
  if (waiters.state() + weight > WaitList::kMaxState) return false;
  waiters.state() += weight;
  return true;
}

void AdmitWaiters(WaitList::Locked& waiters) {
  while (!waiters.empty() && TryAdmit(waiters, waiters.front<WeightedLocker>()->weight)) waiters.WakeFront();
}

}  // namespace

bool SharedMutex::Acquire(uint64_t weight, TimePoint deadline) {
  WaitList::Locked waiters(waiters_);
  if (waiters.empty() && TryAdmit(waiters, weight)) return true;
  WeightedLocker locker;
  locker.weight = weight;
  if (waiters.Wait(locker, deadline)) return true;
  AdmitWaiters(waiters);  // Readers may have been waiting only for this writer.
  return false;
}

void SharedMutex::Release(uint64_t weight) {
  WaitList::Locked waiters(waiters_);
  TRPC_CHECK(waiters.state() != 0 && (waiters.state() == kWriter) == (weight == kWriter),
             "unlock of a SharedMutex that is not locked that way");
  waiters.state() -= weight;
  AdmitWaiters(waiters);
}

}  // namespace trpc
