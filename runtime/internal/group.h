#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "trpc/runtime/executor.h"
#include "trpc/runtime/internal/poller.h"
#include "trpc/runtime/internal/shared_queue.h"
#include "trpc/runtime/internal/sleepers.h"
#include "trpc/runtime/internal/watch.h"
#include "trpc/runtime/thread_model.h"

namespace trpc::internal {

class Worker;

// A scheduling group: workers with a shared queue and, usually, a poller. Every thread model is made of these.
class Group final : public Executor {
 public:
  struct Victim {
    Group* group;
    uint32_t ratio;
  };

  Group(GroupLayout layout, std::unique_ptr<Poller> poller);
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group();

  // Before the threads start: finds the groups that the layout refers to, and then gets its workers.
  void Link(std::span<const std::unique_ptr<Group>> groups);
  void AddWorker(std::unique_ptr<Worker> worker);
  // Whether any other thread may take from a worker's queues.
  bool has_thieves() const { return layout_.workers.size() > 1 || !thieves_.empty(); }

  void Post(Task& task) override;
  size_t concurrency() const override { return layout_.workers.size(); }
  const std::shared_ptr<TimerQueue>& timers() override { return timers_; }

  // `caller` is the calling thread's worker, if any.
  void Post(Task& task, Worker* caller);
  // Posts work that belongs together, such as the calls of one read. From a worker of this group it stays there.
  void Post(TaskList& tasks, Worker* caller);
  // Wakes workers for what was queued without waking them.
  void WakeForQueued();

  // A worker calls these as it lies down and as it gets up.
  void WatchOthers();
  void AskForPatrol();

  // For an IO thread that feeds this group. While the workers are behind, reading more gains nothing, and waking for
  // every packet would take a core from them each time. So it pauses, until one of them runs dry or for a moment.
  void PauseFeeder();
  void ResumeFeeders();

  bool HasBacklog() const;
  void Stop();
  bool stopping() const { return stopping_.load(); }

  const GroupLayout& layout() const { return layout_; }
  Poller* poller() const { return poller_.get(); }
  Group& handlers() const { return *handlers_; }
  std::span<const std::unique_ptr<Worker>> workers() const { return workers_; }
  std::span<const Victim> victims() const { return victims_; }
  SharedQueue& queue() { return queue_; }
  Sleepers& sleepers() { return sleepers_; }
  Watch& watch() { return watch_; }
  Patrol& patrol() { return *patrol_; }
  // Resume points that were released on threads outside the group.
  std::atomic<int64_t>& released_outside() { return released_outside_; }

 private:
  void Share(TaskList& tasks, Worker* caller);

  const GroupLayout layout_;
  const std::unique_ptr<Poller> poller_;
  std::shared_ptr<TimerQueue> timers_;
  Group* handlers_ = this;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<Victim> victims_;
  std::vector<Group*> thieves_;
  std::atomic<bool> stopping_ = false;
  std::atomic<uint32_t> feeders_paused_ = 0;
  SharedQueue queue_;
  Sleepers sleepers_;
  Watch watch_{*this};
  std::optional<Patrol> patrol_;
  alignas(64) std::atomic<int64_t> released_outside_ = 0;
};

}  // namespace trpc::internal
