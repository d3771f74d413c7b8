#include "trpc/runtime/internal/group.h"

#include <algorithm>
#include <utility>

#include "trpc/runtime/internal/futex.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {

Group::Group(GroupLayout layout, std::unique_ptr<Poller> poller)
    : layout_(std::move(layout)),
      poller_(std::move(poller)),
      timers_(poller_ ? poller_->timers() : nullptr),
      queue_(layout_.make_queue ? layout_.make_queue() : nullptr),
      sleepers_(poller_.get(), layout_.workers.size()) {}

Group::~Group() {
  if (timers_ == nullptr) return;
  watch_.Stop();
  if (patrol_) patrol_->Stop();
}

void Group::Link(std::span<const std::unique_ptr<Group>> groups) {
  if (layout_.handlers) {
    handlers_ = groups[*layout_.handlers].get();
    if (handlers_->timers_ == nullptr) handlers_->timers_ = timers_;
  }
  for (const GroupLayout::Victim& victim : layout_.victims) {
    victims_.push_back({groups[victim.group].get(), victim.ratio});
    groups[victim.group]->thieves_.push_back(this);
  }
  if (!victims_.empty()) patrol_.emplace(*this, std::ranges::min(victims_, {}, &Victim::ratio).ratio);
}

void Group::AddWorker(std::unique_ptr<Worker> worker) { workers_.push_back(std::move(worker)); }

void Group::Post(Task& task) { Post(task, Worker::Current()); }

void Group::Post(Task& task, Worker* caller) {
  if (caller != nullptr && &caller->group() == this && layout_.local_queues) {
    caller->Push(Lane::kTasks, task);
    return;
  }
  TaskList one(task);
  Share(one, caller);
}

void Group::Post(TaskList& tasks, Worker* caller) {
  if (caller != nullptr && &caller->group() == this && !layout_.make_queue) {
    caller->Push(Lane::kTasks, tasks);
    return;
  }
  Share(tasks, caller);
}

void Group::Share(TaskList& tasks, Worker* caller) {
  queue_.Push(tasks);
  if (caller == nullptr || !caller->WakesLater(*this)) sleepers_.WakeOne();
}

void Group::WakeForQueued() {
  for (const auto& worker : workers_) worker->WakeForPinned();
  if (!queue_.empty()) sleepers_.WakeOne();
}

void Group::WatchOthers() {
  if (workers_.size() > 1 && !watch_.ticking() && HasBacklog()) watch_.Start();
  if (patrol_ && !patrol_->ticking() && patrol_->Needed()) patrol_->Start();
}

void Group::AskForPatrol() {
  if (thieves_.empty() || sleepers_.any()) return;
  for (Group* thief : thieves_) {
    if (thief->sleepers_.any()) thief->patrol().Start();
  }
}

void Group::PauseFeeder() {
  constexpr std::chrono::microseconds kLongestPause(250);
  const auto behind = [this] { return !sleepers_.any() && (queue_.size() > 1 || HasBacklog()); };
  if (!behind()) return;
  feeders_paused_ = 1;
  if (behind()) FutexWait(feeders_paused_, 1, After(kLongestPause));
}

void Group::ResumeFeeders() {
  if (feeders_paused_.load() != 0 && feeders_paused_.exchange(0) != 0) FutexWake(&feeders_paused_);
}

bool Group::HasBacklog() const {
  return std::ranges::any_of(workers_, [](const auto& worker) { return worker->HasBacklog(); });
}

void Group::Stop() {
  stopping_ = true;
  sleepers_.WakeAll();
}

}  // namespace trpc::internal
