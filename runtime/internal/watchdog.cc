#include "trpc/runtime/internal/watchdog.h"

#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "trpc/runtime/internal/inspect/backtrace.h"
#include "trpc/runtime/internal/inspect/symbols.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {
namespace {

constexpr Duration kTrimPeriod = std::chrono::seconds(1);

// A worker that only serves the watch starts no task, yet may be awake at every look.
uint64_t ProgressOf(const Worker& worker) { return worker.progress() + worker.sleeps(); }

}  // namespace

Status Watchdog::Start() {
  try {
    thread_ = std::thread(&Watchdog::Run, this);
  } catch (const std::system_error& error) {
    return Status::FromErrno(StatusCode::kResourceExhausted, "start a thread", error.code().value());
  }
  return {};
}

void Watchdog::Rouse() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(roused_, true)) changed_.notify_one();
}

void Watchdog::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Watchdog::Run() {
  pthread_setname_np(pthread_self(), "watchdog");
  const bool looks_for_stalls = options_.stall_time > Duration::zero();
  const Duration period = looks_for_stalls ? std::min(kTrimPeriod, options_.stall_time / 2) : kTrimPeriod;
  // One trim notes what is unused and the next frees it. A third allows for another runtime's trims in between.
  constexpr int kTrimsBeforeSleep = 3;
  int dormant_trims = 0;
  TimePoint next_trim = After(kTrimPeriod);
  std::unique_lock lock(mutex_);
  while (!changed_.wait_for(lock, period, [this] { return stopping_; })) {
    if (std::exchange(roused_, false)) dormant_trims = 0;
    lock.unlock();
    const TimePoint now = Clock::now();
    bool dormant = true;
    for (Watched& watched : watched_) {
      if (looks_for_stalls && LookForStall(watched, now)) Report(watched);
      dormant &= watched.worker->state() == Worker::State::kDormant;
    }
    if (now >= next_trim) {
      Trim(dormant);
      next_trim = now + kTrimPeriod;
      dormant_trims = dormant ? dormant_trims + 1 : 0;
    }
    lock.lock();
    if (dormant_trims >= kTrimsBeforeSleep) changed_.wait(lock, [this] { return roused_ || stopping_; });
  }
}

bool Watchdog::LookForStall(Watched& watched, TimePoint now) {
  const std::lock_guard lock(mutex_);
  Worker& worker = *watched.worker;
  const bool awake = worker.state() == Worker::State::kAwake;
  if (const uint64_t progress = ProgressOf(worker); !awake || progress != watched.progress || watched.since == kNever) {
    watched = {.worker = &worker, .progress = progress, .since = awake ? now : kNever};
    return false;
  }
  watched.stalled = now - watched.since;
  return watched.stalled >= options_.stall_time && !std::exchange(watched.reported, true);
}

void Watchdog::Report(const Watched& watched) const {
  Worker& worker = *watched.worker;
  const char* label = worker.fibers().label();
  options_.logger.Warning("worker {} of thread model {} has been stuck in {} for over {} ms", worker.name(),
                          options_.name, label != nullptr ? label : "a task",
                          watched.stalled / std::chrono::milliseconds(1));
  Symbols symbols;
  for (void* frame : BacktraceOf(worker.thread_id()))
    options_.logger.Warning("    {} {}", frame, symbols.NameOf(frame));
}

Duration Watchdog::TimeInTask(const Worker& worker) {
  const std::lock_guard lock(mutex_);
  const Watched& watched = *std::ranges::find(watched_, &worker, &Watched::worker);
  return watched.progress == ProgressOf(worker) ? watched.stalled : Duration();
}

void Watchdog::Trim(bool dormant) {
  fibers_.Trim();
  freed_ += TrimPools(kTrimPeriod * 9 / 10);
  // malloc_trim locks and walks the whole heap, so while there is traffic it has to be worth it.
  constexpr size_t kWorthTrimming = size_t{16} << 20;
  if (freed_ > (dormant ? 0 : kWorthTrimming)) {
    malloc_trim(0);
    freed_ = 0;
  }
}

}  // namespace trpc::internal
