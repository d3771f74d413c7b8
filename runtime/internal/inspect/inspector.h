#pragma once

// Looks into a running Runtime from any other thread. It asks nothing of the workers, so it works while they are stuck.

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/trace_id.h"

namespace trpc {
class Runtime;
}  // namespace trpc

namespace trpc::internal {

struct WorkerReport {
  std::string name;
  pid_t thread_id = 0;
  bool runs_handlers = false;
  bool asleep = false;
  // What the running task is doing, such as its method. May be empty.
  std::string label;
  // How long it has been in that task, to within a second, or zero while it moves on.
  Duration stuck_for{};
  // Tasks and connections that wait for this worker.
  size_t queued = 0;

  // These only grow. `time_asleep` needs RuntimeOptions::measures_load, and is on the coarse clock.
  uint64_t tasks = 0;
  uint64_t stolen = 0;
  Duration time_asleep{};
  Duration cpu_time{};
};

// Tasks that wait at the same place.
struct WaitingTasks {
  std::string label;
  // Innermost first. Empty if there was no time left to walk their stacks.
  std::vector<void*> frames;
  size_t count = 0;
  // Of the one that has waited longest, counted from when it was last taken from a queue.
  Duration longest{};
  TraceId trace_id{};
};

class Inspector {
 public:
  explicit Inspector(const Runtime& runtime) : runtime_(runtime) {}

  // Always in the same order.
  std::vector<WorkerReport> Workers() const;
  // Tasks that wait for any worker of a group.
  size_t QueuedInGroups() const;
  // Walks stacks for at most `allowed`, without stopping the tasks.
  std::vector<WaitingTasks> Waiting(Duration allowed) const;

 private:
  const Runtime& runtime_;
};

}  // namespace trpc::internal
