#pragma once

#include <cstddef>
#include <utility>

#include "trpc/runtime/thread_model.h"

namespace trpc {

// Each option is named as its YAML key is.
struct MergeOptions {
  // 0 is one per CPU that the affinity and the cgroup quota allow.
  size_t io_thread_num = 0;
  // Empty for all that the process may use.
  CpuList io_cpu_affinitys{};
  // Whether each thread is pinned to a CPU of its own.
  bool disallow_cpu_migration = false;
  size_t fiber_stack_size = Layout::kDefaultStackSize;
};

// Threads that share nothing. A connection and its handlers stay on one thread.
class MergeModel final : public ThreadModel {
 public:
  explicit MergeModel(MergeOptions options = {}) : options_(std::move(options)) {}

  Result<Layout> Plan(const Topology& topology) const override;
  const MergeOptions& options() const { return options_; }

 private:
  MergeOptions options_;
};

}  // namespace trpc
