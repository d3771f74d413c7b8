#include "trpc/runtime/check.h"

#include <cstdio>
#include <cstdlib>

namespace trpc::internal {

void FailCheck(const char* file, int line, const char* condition, const char* message) {
  std::fprintf(stderr, "%s:%d: %s (%s)\n", file, line, message, condition);
  std::abort();
}

}  // namespace trpc::internal
