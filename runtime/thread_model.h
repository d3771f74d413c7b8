#pragma once

// A thread model is a plugin that says who polls a connection, where a task is queued and who may take it. It does so
// by laying out scheduling groups, which a Runtime then runs.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trpc/runtime/result.h"
#include "trpc/runtime/task.h"
#include "trpc/runtime/topology.h"

namespace trpc {

// The order in which a group's shared queue gives out tasks. The group locks around each call.
class RunQueue {
 public:
  virtual ~RunQueue() = default;
  // Takes all of `tasks`.
  virtual void Push(TaskList& tasks) = 0;
  // Between one and `most` tasks, for one worker. The queue is not empty.
  virtual TaskList Pop(size_t most) = 0;
};

// Workers that share a run queue and take over each other's overdue work.
struct GroupLayout {
  // Another group whose work this one takes when that group has no free worker.
  struct Victim {
    size_t group = 0;
    uint32_t ratio = 1;  // Look once in this many times of running dry. Not 0.
  };

  // Short: it begins the names of the threads.
  std::string name{};
  // One entry per worker: the CPUs that it may run on, or none to inherit the process's.
  std::vector<CpuList> workers{};
  // Whose memory the workers use: an index into the topology's nodes.
  uint32_t node = 0;
  // Whether the idle workers poll connections and timers. A group that does not must be some other's `handlers`.
  bool polls = true;
  // The group that runs the handlers of this group's connections, if not itself. This one then runs no user code.
  std::optional<size_t> handlers{};
  // Whether tasks that a worker spawns or wakes go to its own queue rather than the shared one.
  bool local_queues = true;
  // Whether a task resumes on the thread where it waited. Needs a single worker, or `polls` off.
  bool sticky = false;
  std::vector<Victim> victims{};
  // First in, first out if not set.
  std::function<std::unique_ptr<RunQueue>()> make_queue{};
};

struct Layout {
  static constexpr size_t kDefaultStackSize = size_t{1} << 20;

  std::vector<GroupLayout> groups{};
  // Address space per waiting task. Memory is committed as it is touched.
  size_t stack_size = kDefaultStackSize;
  // For the log: how many threads and why, such as "fiber v2, 2 workers (the cgroup allows 1.5 CPUs)".
  std::string summary{};
};

// The summary, then a line for each group: its threads, their CPUs and whose work they take.
std::string Describe(const Layout& layout);

class ThreadModel {
 public:
  virtual ~ThreadModel() = default;
  virtual Result<Layout> Plan(const Topology& topology) const = 0;
  // Whether a service on this model handles one call at a time unless it is configured otherwise.
  virtual bool serializes_services() const { return false; }
};

}  // namespace trpc
