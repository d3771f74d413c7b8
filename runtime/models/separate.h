#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "trpc/runtime/thread_model.h"

namespace trpc {

enum class SeparateScheduling : uint8_t {
  kNonSteal,  // What a handler spawns goes to the queue that all handle threads share.
  kSteal,     // It goes to its own thread's queue, from which idle handle threads take.
};

// Each option is named as its YAML key is.
struct SeparateOptions {
  // 0 is one per CPU of io_cpu_affinitys, or without that list one per four usable CPUs.
  size_t io_thread_num = 0;
  // 0 is one per usable CPU, less those that pinned IO threads take.
  size_t handle_thread_num = 0;
  // Empty for all that the process may use.
  CpuList io_cpu_affinitys{};
  CpuList handle_cpu_affinitys{};
  // Whether each thread is pinned to one CPU. An IO thread and a handle thread share one only if there are too few.
  bool disallow_cpu_migration = false;
  SeparateScheduling scheduling_name = SeparateScheduling::kNonSteal;
  size_t fiber_stack_size = Layout::kDefaultStackSize;
};

// IO threads that own the connections, and handle threads that run all user code. A task resumes where it waited.
class SeparateModel final : public ThreadModel {
 public:
  explicit SeparateModel(SeparateOptions options = {}) : options_(std::move(options)) {}

  Result<Layout> Plan(const Topology& topology) const override;
  const SeparateOptions& options() const { return options_; }

 private:
  SeparateOptions options_;
};

}  // namespace trpc
