#pragma once

// Walking stacks. A frame is the address that its function would go on from, and the innermost comes first. Each of
// these fills the start of `frames` and returns how many it wrote.

#include <cstddef>
#include <span>

namespace trpc::internal {

// From a signal handler: the frames of the code that was interrupted.
size_t UnwindInterrupted(std::span<void*> frames);

// From the handler of a fault. If it struck within UnwindInterrupted, as it can in assembly code whose unwind tables
// are wrong, that returns with the frames it has, and this does not.
void AbandonUnwinding();

// The frames of a suspended Boost.Context, which it resumes just far enough to look. That spoils the context, and
// takes kUnwindRoom bytes of the stack below it.
inline constexpr size_t kUnwindRoom = size_t{128} << 10;
size_t UnwindSuspended(void* context, std::span<void*> frames);

}  // namespace trpc::internal
