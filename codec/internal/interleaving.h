#pragma once

#include <cstddef>

#include "trpc/runtime/status.h"

namespace trpc::internal {

// A server's codec whose peer may leave many messages half sent at once, so that finishing one need not free the rest
// of its CodecState::held_input.
class Interleaving {
 public:
  // Fails calls with `cause`, those with least to lose first, until it holds at most `size` bytes of input. It then has
  // output to flush and frames to give.
  virtual void ShedInput(size_t size, const Status& cause) = 0;

 protected:
  ~Interleaving() = default;
};

}  // namespace trpc::internal
