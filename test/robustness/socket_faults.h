#pragma once

// Makes the system calls on the library's sockets misbehave as a kernel may. The linker's --wrap sends them here.

#include <cstdint>

namespace trpc::test {

struct SocketFaults {
  // Of a thousand reads and writes, how many move only some of their bytes or none.
  uint32_t short_per_mille = 0;
  // Of a million reads and writes, how many fail. Making and watching a socket fails a hundred times as often.
  uint32_t failures_per_million = 0;
  uint64_t seed = 0;
};

// For the whole process, until the next call.
void InjectSocketFaults(const SocketFaults& faults);

struct InjectedFaults {
  uint64_t short_transfers = 0;
  uint64_t failures = 0;
};
InjectedFaults CountInjectedFaults();

}  // namespace trpc::test
