#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/result.h"

namespace trpc::ctl {

// Runs a command so that nothing of it outlives this object, even if this process is killed outright.
//
// A process in between holds one end of a pipe. When the other end closes, or the command ends, it stops the command
// and every descendant, those that left its process group too, and removes the command's scratch folder.
class Supervisor {
 public:
  Supervisor() = default;
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  // Waits until all of it is gone.
  ~Supervisor();

  // The command's output, and a last line on how it ended, go to `output`. No other thread may be running.
  Status Start(std::vector<std::string> command, int output, const std::string& folder);
  bool running();

 private:
  pid_t pid_ = 0;
  internal::Descriptor lifeline_;
};

}  // namespace trpc::ctl
