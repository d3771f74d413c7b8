#pragma once

#include <cstddef>
#include <utility>

#include "trpc/runtime/thread_model.h"

namespace trpc {

// Each option is named as its YAML key is.
struct ActorModelOptions {
  // 0 is one per CPU of io_cpu_affinitys, or without that list one per four usable CPUs.
  size_t io_thread_num = 0;
  // The workers that serve mailboxes. 0 is one per usable CPU, less those that pinned IO threads take.
  size_t handle_thread_num = 0;
  // Empty for all that the process may use.
  CpuList io_cpu_affinitys{};
  CpuList handle_cpu_affinitys{};
  // Whether each thread is pinned to a CPU of its own.
  bool disallow_cpu_migration = false;
  size_t fiber_stack_size = Layout::kDefaultStackSize;
};

// IO threads that own the connections, and one group of workers that never poll. Any worker may serve any mailbox, and
// a task resumes on any worker. Unless told otherwise, each service is an actor, or one per key if it has keys.
class ActorModel final : public ThreadModel {
 public:
  explicit ActorModel(ActorModelOptions options = {}) : options_(std::move(options)) {}

  Result<Layout> Plan(const Topology& topology) const override;
  bool serializes_services() const override { return true; }
  const ActorModelOptions& options() const { return options_; }

 private:
  ActorModelOptions options_;
};

}  // namespace trpc
