#pragma once

// Samples where the process spends CPU time. Each thread has a timer on its own CPU clock, so only a thread that is
// running gets a signal, and none is woken from a system call. Nothing exists, or costs anything, between profiles.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

struct CpuProfile {
  struct Stack {
    // What the task was doing, such as its method, or else the thread's name.
    std::string root;
    // Innermost first.
    std::vector<void*> frames;
    uint64_t samples = 0;
  };

  Duration length{};
  // The CPU time that one sample stands for.
  Duration period{};
  // Samples for which there was no room.
  uint64_t lost = 0;
  std::vector<Stack> stacks;
};

class Profiler {
 public:
  // Samples the threads that exist now, seldom enough that `length` fits in a fixed amount of memory. Fails with
  // kFailedPrecondition if the process is being profiled already.
  static Result<std::unique_ptr<Profiler>> Start(Duration length);

  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  CpuProfile Finish();

  struct Recording;

 private:
  Profiler();
  void Stop();

  const std::unique_ptr<Recording> recording_;
};

}  // namespace trpc::internal
