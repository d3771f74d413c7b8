#pragma once

// One thread of a group, and the order in which it works. All that is pending lies in its lanes, where other workers
// can reach it, and never on the loop's stack; so a task may park or stall at any point.

#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "trpc/runtime/executor.h"
#include "trpc/runtime/internal/fiber.h"
#include "trpc/runtime/internal/group.h"
#include "trpc/runtime/internal/lane.h"
#include "trpc/runtime/internal/local_queue.h"
#include "trpc/runtime/internal/resume_point.h"
#include "trpc/runtime/internal/streak.h"
#include "trpc/runtime/log.h"

namespace trpc::internal {

class Watchdog;

class Worker final : public Executor {
 public:
  enum class State : uint8_t {
    kAwake,
    kAsleep,
    // Asleep with no timeout, having given back its share of the pools.
    kDormant,
  };

  Worker(Group& group, size_t index, FiberStock& fibers, Watchdog& watchdog);

  // Null on a thread outside every runtime. Ask again after any wait.
  static Worker* Current();

  Status Start();
  void Join();

  // For any thread.

  // Runs the task on this very thread.
  void Post(Task& task) override { Post(task, Current()); }
  void Post(Task& task, Worker* caller);
  size_t concurrency() const override { return 1; }
  const std::shared_ptr<TimerQueue>& timers() override { return group_.timers(); }
  void WakeForPinned();

  // Whether it has work that another worker could take.
  bool HasBacklog() const { return !lanes_[0].empty() || !lanes_[1].empty() || !lanes_[2].empty(); }
  // Starts a period of the watch, and says whether anything is overdue.
  bool AgeBacklog();
  bool idle() const { return state() != State::kAwake && inbox_.empty(); }

  Group& group() const { return group_; }
  const std::string& name() const { return name_; }
  // Its runtime's.
  const Logger& logger() const;
  pid_t thread_id() const { return thread_id_; }
  State state() const { return state_.load(); }
  // Tasks started.
  uint64_t progress() const { return progress_.load(std::memory_order_relaxed); }
  // Times it has lain down.
  uint64_t sleeps() const { return sleeps_.load(std::memory_order_relaxed); }
  // Tasks that it has taken from other workers and from other groups.
  uint64_t stolen() const { return stolen_.load(std::memory_order_relaxed); }
  size_t queued() const { return lanes_[0].size() + lanes_[1].size() + lanes_[2].size() + inbox_.size(); }
  // Zero without RuntimeOptions::measures_load.
  Duration time_asleep() const;
  // Resume points made here, less those released here.
  int64_t holds() const { return holds_.load(std::memory_order_acquire); }
  FiberHost& fibers() { return fibers_; }

  // For its own thread.

  template <typename Tasks>
  void Push(Lane lane, Tasks& tasks) {
    queue(lane).Push(tasks);
    if (in_user_code_) CallForWatch();
  }
  // The running task will now park or end without running user code, so what it queues needs no watching yet.
  void LeaveUserCode() { in_user_code_ = false; }
  // Whether this is an IO thread that feeds `group`, and will wake it once it has read a little more.
  bool WakesLater(const Group& group);
  // The coarse time when the running task was taken from the task lane.
  TimePoint task_tick() const { return streak_.tick(); }
  // Both need a spare fiber. `after` runs once the thread has left the running task.
  void Suspend(FiberHost::AfterSwitch after, void* argument);
  void Yield();
  ResumePoint MakeResumePoint();
  void ReleaseResumePoint() { holds_.store(holds_.load(std::memory_order_relaxed) - 1, std::memory_order_release); }

 private:
  using Queue = LocalQueue<1024>;

  void RunThread();
  static void Loop(Fiber& self);
  // Sleeps until there is a task. Null when the group stops.
  Task* Next();
  Task* NextTask();
  void BeforeTask();
  Task* NextInput();
  Task* NextInTurn();
  void BeginTurn();
  bool TakeShared(Group& from);
  void Poll(Group& group);
  void Receive(Poller::News news, Group& from);
  void WakeHandlers();
  void CallForWatch() {
    if (group_.sleepers().any() && !group_.watch().ticking()) StartWatch();
  }
  void StartWatch();

  void RelieveStalled();

  // When it has run dry.
  bool Steal(Worker& victim, bool only_overdue);
  bool StealInGroup();
  bool HelpOtherGroups();
  bool Help(Group& victim);
  void CountStolen(size_t tasks) { stolen_.store(stolen() + tasks, std::memory_order_relaxed); }
  void Sleep();

  Queue& queue(Lane lane) { return lanes_[static_cast<size_t>(lane)]; }

  Group& group_;
  const bool has_siblings_;
  bool in_user_code_ = false;
  bool in_turn_ = false;
  bool owes_wake_ = false;
  bool owes_patrol_ = false;  // It got up to no work, and so has not asked for a patrol.
  Streak streak_;
  size_t round_left_ = 0;  // Inputs to serve before polling again.
  std::atomic<uint64_t> progress_ = 0;
  std::atomic<int64_t> holds_ = 0;
  Task* taken_ = nullptr;  // By a task that was parking, for the loop to run at once.
  TaskList pinned_;
  FiberHost fibers_;
  Executor& resume_target_;
  std::array<Queue, 3> lanes_;
  SharedQueue inbox_;  // Pinned tasks from other threads.

  struct Turn {
    size_t pinned = 0;
    size_t output = 0;
    size_t input = 0;
  } turn_;
  uint64_t times_dry_ = 0;
  Group* helping_ = nullptr;
  TimePoint next_relief_;
  std::vector<uint64_t> progress_at_relief_;  // Of each worker of the group.
  TimePoint next_drain_;
  uint64_t progress_at_drain_ = 0;
  std::atomic<State> state_ = State::kAwake;
  std::atomic<uint64_t> sleeps_ = 0;
  std::atomic<uint64_t> stolen_ = 0;
  const bool measures_load_;
  // The time it has slept. While it sleeps, less the clock's reading when it lay down, and so negative.
  std::atomic<Duration> asleep_{};
  Sleepers::Bed bed_;

  const size_t index_;
  const std::string name_;
  Watchdog& watchdog_;
  std::atomic<pid_t> thread_id_ = 0;
  std::thread thread_;
};

}  // namespace trpc::internal
