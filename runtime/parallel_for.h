#pragma once

#include <absl/functional/function_ref.h>

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

#include "trpc/runtime/executor.h"
#include "trpc/runtime/internal/fallible.h"
#include "trpc/runtime/status.h"

namespace trpc {

struct ParallelForOptions {
  // How many consecutive indexes a task takes at a time. Zero makes about eight such chunks for each task.
  size_t chunk_size = 0;
  // How many tasks share the chunks. Zero means one for each of the executor's threads; a body that waits wants more.
  size_t tasks = 0;
};

namespace internal {

Status ForEachChunk(Executor& executor, size_t count, const ParallelForOptions& options,
                    absl::FunctionRef<Status(size_t begin, size_t end)> run_chunk);

}  // namespace internal

// Calls body(index) for each index below `count`, from several tasks at once, and waits for them. The body returns
// void or a Status, and so does this. After the first error or exception, which is passed on, no more chunks start.
template <std::invocable<size_t> Body>
auto ParallelFor(Executor& executor, size_t count, const Body& body, const ParallelForOptions& options = {}) {
  Status outcome = internal::ForEachChunk(executor, count, options, [&body](size_t begin, size_t end) {
    for (size_t index = begin; index < end; ++index) {
      Status status = internal::CallFallible([&] { return body(index); });
      if (!status.ok()) return status;
    }
    return Status();
  });
  if constexpr (!std::is_void_v<std::invoke_result_t<const Body&, size_t>>) return Status(std::move(outcome));
}

template <std::invocable<size_t> Body>
auto ParallelFor(size_t count, const Body& body, const ParallelForOptions& options = {}) {
  return ParallelFor(Executor::Here(), count, body, options);
}

}  // namespace trpc
