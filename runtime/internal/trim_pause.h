#pragma once

namespace trpc::internal {

// While one exists, no pool of the process gives memory back. A count of allocations then depends on the work alone,
// and not on how many seconds it took.
class TrimPause {
 public:
  TrimPause();
  TrimPause(const TrimPause&) = delete;
  TrimPause& operator=(const TrimPause&) = delete;
  ~TrimPause();
};

}  // namespace trpc::internal
