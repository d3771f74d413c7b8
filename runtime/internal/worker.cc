#include "trpc/runtime/internal/worker.h"

#include <fmt/core.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <limits>
#include <system_error>
#include <typeinfo>
#include <utility>

#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/stack_overflow.h"
#include "trpc/runtime/internal/thread_local.h"
#include "trpc/runtime/internal/watchdog.h"

namespace trpc::internal {
namespace {

constinit thread_local Worker* current_worker = nullptr;

constexpr size_t kSharedBatch = 64;
constexpr size_t kAll = std::numeric_limits<size_t>::max();

Status Bind(std::thread& thread, const CpuList& cpus) {
  if (cpus.empty()) return {};
  std::vector<cpu_set_t> set(static_cast<size_t>(std::ranges::max(cpus)) / CPU_SETSIZE + 1);
  const size_t size = set.size() * sizeof(cpu_set_t);
  for (const int cpu : cpus) CPU_SET_S(cpu, size, set.data());
  const int error = pthread_setaffinity_np(thread.native_handle(), size, set.data());
  return error == 0 ? Status() : Status::FromErrno(StatusCode::kInvalidArgument, "bind a worker to its CPUs", error);
}

Executor& ResumeTarget(Group& group, Worker& worker) {
  if (&group.handlers() == &group && group.layout().sticky && group.concurrency() > 1) return worker;
  return group.handlers();
}

}  // namespace

Worker::Worker(Group& group, size_t index, FiberStock& fibers, Watchdog& watchdog)
    : group_(group),
      has_siblings_(group.concurrency() > 1),
      fibers_(fibers, group.layout().node, Loop),
      resume_target_(ResumeTarget(group, *this)),
      lanes_{Queue(group.has_thieves()), Queue(group.has_thieves()), Queue(group.has_thieves())},
      measures_load_(watchdog.options().measures_load),
      index_(index),
      name_(has_siblings_ ? fmt::format("{}/{}", group.layout().name, index) : group.layout().name),
      watchdog_(watchdog) {}

TRPC_READS_THREAD_LOCAL Worker* Worker::Current() {
  asm volatile("");  // A side effect, or calls to this function could be merged across a wait.
  return current_worker;
}

const Logger& Worker::logger() const { return watchdog_.options().logger; }

Status Worker::Start() {
  if (!fibers_.ReserveSpare()) return {StatusCode::kResourceExhausted, "cannot map a stack; lower fiber_stack_size"};
  try {
    thread_ = std::thread(&Worker::RunThread, this);
  } catch (const std::system_error& error) {
    return Status::FromErrno(StatusCode::kResourceExhausted, "start a thread", error.code().value());
  }
  return Bind(thread_, group_.layout().workers[index_]);
}

void Worker::Join() {
  if (thread_.joinable()) thread_.join();
  fibers_.ReturnSpares();
}

void Worker::RunThread() {
  constexpr size_t kLongestName = 15;
  pthread_setname_np(pthread_self(), name_.substr(0, kLongestName).c_str());
  thread_id_ = gettid();
  SetPoolNode(group_.layout().node);
  const StackOverflowReporter reporter;
  current_worker = this;
  fibers_.Enter();
  current_worker = nullptr;
}

void Worker::Loop(Fiber& self) {
  for (;;) {
    Worker& worker = *Current();
    worker.in_user_code_ = false;
    worker.fibers_.set_label(nullptr);
    Task* task = worker.Next();
    if (task == nullptr) {
      worker.fibers_.Leave();  // Returns if another worker takes this fiber for a spare.
      continue;
    }
    worker.BeforeTask();
    task->Run();
    EndTaskLocals(self.locals());
  }
}

[[gnu::always_inline]] inline void Worker::BeforeTask() {
  progress_.store(progress() + 1, std::memory_order_relaxed);
  // The task may be slow: whatever waits behind it must be within reach first.
  if (has_siblings_ && group_.sleepers().any()) {
    if (!group_.queue().empty()) group_.sleepers().WakeOne();
    if (!group_.watch().ticking() && HasBacklog()) StartWatch();
  }
}

void Worker::Suspend(FiberHost::AfterSwitch after, void* argument) {
  in_user_code_ = false;
  Task* next = in_turn_ ? nullptr : NextTask();
  // From one waiting task straight to the next takes one switch; through the loop it takes two.
  if (next != nullptr && &typeid(*next) == &typeid(Fiber)) {
    BeforeTask();
    fibers_.Switch(static_cast<Fiber&>(*next), after, argument);
    return;
  }
  taken_ = next;
  in_user_code_ = false;
  fibers_.Suspend(after, argument);
}

inline Task* Worker::Next() {
  if (taken_ != nullptr) {
    in_user_code_ = has_siblings_;
    return std::exchange(taken_, nullptr);
  }
  for (;;) {
    if (in_turn_) [[unlikely]] {
      if (Task* task = NextInTurn()) return task;
    }
    if (Task* task = NextTask()) return task;
    if (in_turn_) continue;
    if (Task* task = queue(Lane::kOutput).Pop()) return task;
    if (TakeShared(group_)) continue;
    streak_.Reset();
    if (!queue(Lane::kInput).empty()) {
      if (Task* task = NextInput()) return task;
      continue;
    }
    WakeHandlers();
    if (StealInGroup() || HelpOtherGroups()) continue;
    if (group_.stopping()) return nullptr;
    Sleep();
  }
}

[[gnu::always_inline]] inline Task* Worker::NextTask() {
  if (queue(Lane::kTasks).empty() && pinned_.empty()) {
    if (inbox_.empty()) return nullptr;
    TaskList arrived = inbox_.Pop(kAll);
    pinned_.Append(arrived);
  }
  if (streak_.Extend()) [[unlikely]] {
    BeginTurn();
    return nullptr;
  }
  Task* task = queue(Lane::kTasks).Pop();
  if (task == nullptr) task = pinned_.Pop();
  in_user_code_ = task != nullptr && has_siblings_;
  return task;
}

inline Task* Worker::NextInput() {
  // Waking the handlers once for many connections saves context switches; waiting for all would leave them idle.
  constexpr size_t kInputsPerWake = 64;
  if (round_left_ % kInputsPerWake == 0) WakeHandlers();
  if (round_left_ == 0) {
    Poll(group_);
    return nullptr;
  }
  --round_left_;
  return queue(Lane::kInput).Pop();
}

void Worker::BeginTurn() {
  streak_.Reset();
  WakeHandlers();
  TakeShared(group_);
  TaskList arrived = inbox_.Pop(kAll);
  pinned_.Append(arrived);
  Poll(group_);
  // Pinned tasks need a turn only when others keep them from theirs.
  turn_ = {.pinned = queue(Lane::kTasks).empty() ? 0 : std::min(pinned_.size(), kSharedBatch),
           .output = queue(Lane::kOutput).size(),
           .input = queue(Lane::kInput).size()};
  in_turn_ = true;
}

Task* Worker::NextInTurn() {
  for (auto [left, lane] : {std::pair(&turn_.output, Lane::kOutput), std::pair(&turn_.input, Lane::kInput)}) {
    if (*left == 0) continue;
    Task* task = queue(lane).Pop();
    *left = task != nullptr ? *left - 1 : 0;
    if (task != nullptr) return task;
  }
  in_turn_ = turn_.pinned > 0;
  if (!in_turn_) return nullptr;
  --turn_.pinned;
  in_user_code_ = has_siblings_;
  return pinned_.Pop();
}

bool Worker::TakeShared(Group& from) {
  if (from.queue().empty()) return false;
  if (std::exchange(owes_patrol_, false)) group_.AskForPatrol();
  TaskList tasks = from.queue().Pop(kSharedBatch);
  if (&from != &group_) CountStolen(tasks.size());
  queue(Lane::kTasks).Push(tasks);
  return true;
}

void Worker::Poll(Group& group) {
  if (has_siblings_) RelieveStalled();
  Receive(group.sleepers().Poll(bed_), group);
}

void Worker::Receive(Poller::News news, Group& from) {
  // Room for the writes that the round's own calls add, so that they do not wait for another poll.
  constexpr size_t kSpareInputs = 4;
  if (!news.claimed.empty()) queue(Lane::kInput).Push(news.claimed);
  if (news.timers_due) from.timers()->FireDue();
  round_left_ = queue(Lane::kInput).size() + kSpareInputs;
}

void Worker::Post(Task& task, Worker* caller) {
  if (caller == this) {
    pinned_.Push(task);
    return;
  }
  TaskList one(task);
  inbox_.Push(one);
  if (caller == nullptr || !caller->WakesLater(group_)) group_.sleepers().Wake(bed_);
}

void Worker::WakeForPinned() {
  if (!inbox_.empty()) group_.sleepers().Wake(bed_);
}

bool Worker::WakesLater(const Group& group) {
  if (&group == &group_ || &group != &group_.handlers()) return false;
  owes_wake_ = true;
  return true;
}

inline void Worker::WakeHandlers() {
  if (std::exchange(owes_wake_, false)) group_.handlers().WakeForQueued();
}

void Worker::StartWatch() {
  if (group_.watch().Start()) AgeBacklog();
}

bool Worker::AgeBacklog() {
  bool overdue = false;
  for (Queue& lane : lanes_) {
    lane.Age();
    overdue |= lane.overdue();
  }
  return overdue;
}

void Worker::Yield() {
  if (!group_.queue().empty()) TakeShared(group_);
  const auto requeue = [](Fiber& fiber, void* worker) {
    auto& self = *static_cast<Worker*>(worker);
    if (&self.resume_target_ == &self) {
      self.pinned_.Push(fiber);
    } else {
      self.Push(Lane::kTasks, fiber);
    }
  };
  Suspend(requeue, this);
}

ResumePoint Worker::MakeResumePoint() {
  holds_.store(holds_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  return {group_.handlers(), resume_target_};
}

}  // namespace trpc::internal
