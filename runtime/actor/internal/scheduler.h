#pragma once

// The collecting scheduler. There is no shared queue of hot actors: there is a collector for each thread of the
// executor, and an actor that gets work is noted in the collector of whoever gave it that work. A collector gathers
// those into a set and serves the set in rounds, dropping each member that has run out of work, until the set is empty
// or the round limit is reached. Then it collects again. Nothing ever looks at an idle actor.
//
// A collector is served in shifts, each a short task on the executor, and belongs to no thread:
// - Whenever a collector holds anything, its next shift is already posted. So when a handler parks, the worker goes
//   straight on to that shift, and when one computes or blocks, a free worker takes it like any overdue task.
// - The newest shift owns the collector. One that finds itself replaced has shown that there is a worker to spare, so
//   it moves half of the work to an idle collector and ends.

#include <boost/intrusive/slist.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/executor.h"
#include "trpc/runtime/internal/spin_lock.h"
#include "trpc/runtime/internal/task_locals.h"

namespace trpc::internal {

class Cell;
class Collector;
class Scheduler;
class Shift;

// Something that has work now and then: an actor, or an actor's pending messages for one receiver.
class Runnable : public boost::intrusive::slist_base_hook<boost::intrusive::link_mode<boost::intrusive::normal_link>> {
 public:
  // The most messages that one Serve() should handle.
  static constexpr int kTurnSize = 64;

  // Returns whether it has more to do now. If not, the scheduler does not touch it until it is woken again.
  virtual bool Serve(Shift& shift) noexcept = 0;

 protected:
  ~Runnable() = default;
};
using RunnableList = boost::intrusive::slist<Runnable, boost::intrusive::cache_last<true>>;

// One task's stint of serving actors, after which the worker gets back to its other tasks, I/O and timers.
class Shift {
 public:
  explicit Shift(Collector* collector) : collector_(collector) { slot_ = this; }
  Shift(const Shift&) = delete;
  Shift& operator=(const Shift&) = delete;
  ~Shift() { slot_ = nullptr; }

  // That of the running task, or null.
  static Shift* Current() { return CurrentTaskShift(); }

  // To be called after each message. Returns whether there is time for another.
  bool Spend() {
    EndTaskLocals(locals_);
    if (++spent_ == next_look_) [[unlikely]] {
      LookAtClock();
    }
    return !over_;
  }
  bool over() const { return over_; }

  // The actor on whose behalf the task is sending, or null.
  Cell* sender() const { return sender_; }
  void set_sender(Cell* sender) { sender_ = sender; }

 private:
  friend class Collector;
  friend class Scheduler;
  void LookAtClock();

  Collector* const collector_;
  Shift*& slot_ = CurrentTaskShift();
  std::unique_ptr<TaskLocals>& locals_ = CurrentTaskLocals();
  const TimePoint start_ = Clock::now();
  Cell* sender_ = nullptr;
  uint32_t spent_ = 0;
  uint32_t next_look_ = 1;
  bool crowded_ = false;
  bool over_ = false;
};

class alignas(64) Collector final : private Task {
 public:
  Collector() = default;
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  ~Collector() = default;

 private:
  friend class Scheduler;

  void Add(Runnable& runnable);
  void Run() noexcept override;
  void Share(Runnable* unfinished);
  bool IsIdle();

  // These need the lock.
  size_t size() const { return round_.size() + next_round_.size() + woken_.size(); }
  Runnable& Next();
  void UnlockAndKeepPosted();
  void UnlockAndPost();

  Scheduler* scheduler_ = nullptr;
  SpinLock lock_;
  int rounds_ = 0;
  const Shift* owner_ = nullptr;
  std::shared_ptr<Scheduler> posted_;  // Set from the posting of a shift until it starts.
  RunnableList round_;                 // The members of the set still to be served in this round,
  RunnableList next_round_;            // those that were served and have more to do,
  RunnableList woken_;                 // and those that the next collection will add.
};

// Must be owned by a shared_ptr. The executor has to last until nothing is woken any more.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  explicit Scheduler(Executor& executor);

  // From any thread, once each time that `runnable` goes from having no work to having some. It may have been served
  // and destroyed by the time this returns.
  void Wake(Runnable& runnable, const Shift* current = Shift::Current()) {
    const bool here = current != nullptr && current->collector_->scheduler_ == this;
    (here ? *current->collector_ : CollectorForOutsider()).Add(runnable);
  }

 private:
  friend class Collector;
  Collector& CollectorForOutsider();

  Executor& executor_;
  std::vector<Collector> collectors_;
};

}  // namespace trpc::internal
