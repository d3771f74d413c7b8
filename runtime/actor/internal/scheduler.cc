#include "trpc/runtime/actor/internal/scheduler.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <utility>

#include "trpc/runtime/internal/thread_local.h"

namespace trpc::internal {
namespace {

constexpr int kRoundLimit = 4;
// Longer than a queued task waits before a free worker takes it, or busy actors would never spread.
constexpr std::chrono::microseconds kShiftTime(100);
// Handlers so quick that this many fit in a shift cost less than moving their messages between cores does. Their shift
// ends early, before another worker would step in, unless the collector is crowded.
constexpr uint32_t kQuickShift = 512;
constexpr size_t kCrowd = 256;
// Bounds how long sharing holds a collector's lock.
constexpr size_t kMostShared = 1024;

// The same number each time on a runtime's thread. A plain thread gets the next one, which spreads what it wakes.
TRPC_READS_THREAD_LOCAL size_t NumberOfCaller() {
  static std::atomic<size_t> threads = 0;
  thread_local size_t number = threads.fetch_add(1, std::memory_order_relaxed);
  return Executor::Current() != nullptr ? number : number++;
}

Runnable& TakeFirst(RunnableList& list) {
  Runnable& first = list.front();
  list.pop_front();
  return first;
}

void MoveAll(RunnableList& from, RunnableList& to) {
  if (!from.empty()) to.splice_after(to.last(), from);
}

}  // namespace

// Often at first, in case the handlers are slow, and then seldom enough not to matter when they are fast.
void Shift::LookAtClock() {
  constexpr uint32_t kLongestStride = 64;
  next_look_ += std::min(next_look_, kLongestStride);
  over_ = (spent_ >= kQuickShift && !crowded_) || Clock::now() - start_ >= kShiftTime;
}

void Collector::Add(Runnable& runnable) {
  lock_.lock();
  woken_.push_back(runnable);
  UnlockAndKeepPosted();
}

void Collector::Run() noexcept {
  Shift shift(this);
  lock_.lock();
  const std::shared_ptr<Scheduler> keep_alive = std::move(posted_);
  if (size() > 0) owner_ = &shift;
  shift.crowded_ = size() >= kCrowd;
  while (size() > 0 && !shift.over()) {
    Runnable& runnable = Next();
    if (!round_.empty()) __builtin_prefetch(&round_.front());
    UnlockAndKeepPosted();
    const bool unfinished = runnable.Serve(shift);
    lock_.lock();
    if (owner_ != &shift) [[unlikely]] {
      lock_.unlock();
      Share(unfinished ? &runnable : nullptr);
      return;
    }
    if (unfinished) next_round_.push_back(runnable);
  }
  if (owner_ == &shift) owner_ = nullptr;
  UnlockAndKeepPosted();
}

inline Runnable& Collector::Next() {
  if (round_.empty()) {
    if (next_round_.empty() || ++rounds_ == kRoundLimit) {
      rounds_ = 0;
      // One newcomer and nobody else: the set would be emptied as soon as it was made.
      if (size() == 1 && !woken_.empty()) return TakeFirst(woken_);
      MoveAll(woken_, round_);
    }
    MoveAll(next_round_, round_);
  }
  return TakeFirst(round_);
}

inline void Collector::UnlockAndKeepPosted() { posted_ == nullptr&& size() > 0 ? UnlockAndPost() : lock_.unlock(); }

// Out of line, so that a send to an actor at rest needs few registers.
[[gnu::noinline]] void Collector::UnlockAndPost() {
  posted_ = scheduler_->shared_from_this();
  lock_.unlock();
  scheduler_->executor_.Post(*this);
}

// An owner with nothing queued and no shift posted is inside one long handler, and has no use for the collector.
bool Collector::IsIdle() {
  const std::lock_guard lock(lock_);
  return size() == 0 && (owner_ == nullptr || posted_ == nullptr);
}

void Collector::Share(Runnable* unfinished) {
  std::vector<Collector>& all = scheduler_->collectors_;
  const auto idle = std::ranges::find_if(all, [this](Collector& other) { return &other != this && other.IsIdle(); });
  if (idle == all.end()) {
    if (unfinished != nullptr) Add(*unfinished);
    return;
  }
  RunnableList share;
  if (unfinished != nullptr) share.push_back(*unfinished);
  {
    const std::lock_guard lock(lock_);
    // The new owner is serving one more.
    const size_t half = std::min((size() + share.size() + 1) / 2, kMostShared);
    while (share.size() < half) share.push_back(Next());
  }
  idle->lock_.lock();
  MoveAll(share, idle->woken_);
  idle->UnlockAndKeepPosted();
}

Scheduler::Scheduler(Executor& executor) : executor_(executor), collectors_(executor.concurrency()) {
  for (Collector& collector : collectors_) collector.scheduler_ = this;
}

[[gnu::noinline]] Collector& Scheduler::CollectorForOutsider() {
  return collectors_[NumberOfCaller() % collectors_.size()];
}

}  // namespace trpc::internal
