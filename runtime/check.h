#pragma once

namespace trpc::internal {

[[noreturn]] void FailCheck(const char* file, int line, const char* condition, const char* message);

}  // namespace trpc::internal

// Aborts when an invariant is broken. What can go wrong at run time is a Status instead.
#define TRPC_CHECK(condition, message)               \
  (__builtin_expect(static_cast<bool>(condition), 1) \
       ? void()                                      \
       : ::trpc::internal::FailCheck(__FILE__, __LINE__, #condition, message))
