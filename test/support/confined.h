#pragma once

#include <sched.h>

#include <span>

#include "trpc/runtime/check.h"

namespace trpc::test {

// While this exists the calling thread runs only on the given CPUs. The threads that it starts stay on them.
class ConfinedTo {
 public:
  explicit ConfinedTo(std::span<const int> cpus) {
    cpu_set_t set{};
    for (const int cpu : cpus) CPU_SET(cpu, &set);
    TRPC_CHECK(sched_getaffinity(0, sizeof before_, &before_) == 0 && sched_setaffinity(0, sizeof set, &set) == 0,
               "cannot set the thread's CPUs");
  }
  ConfinedTo(const ConfinedTo&) = delete;
  ConfinedTo& operator=(const ConfinedTo&) = delete;
  ~ConfinedTo() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_{};
};

}  // namespace trpc::test
