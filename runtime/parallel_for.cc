#include "trpc/runtime/parallel_for.h"

#include <algorithm>
#include <atomic>
#include <stop_token>

#include "trpc/runtime/task_group.h"

namespace trpc::internal {

Status ForEachChunk(Executor& executor, size_t count, const ParallelForOptions& options,
                    absl::FunctionRef<Status(size_t begin, size_t end)> run_chunk) {
  if (count == 0) return {};
  constexpr size_t kChunksPerTask = 8;
  const size_t tasks = options.tasks != 0 ? options.tasks : executor.concurrency();
  const size_t chunk_size =
      options.chunk_size != 0 ? options.chunk_size : std::max<size_t>(count / tasks / kChunksPerTask, 1);
  const size_t chunks = ((count - 1) / chunk_size) + 1;

  std::atomic<size_t> next_chunk = 0;
  const auto take_chunks = [&](const std::stop_token& stop) -> Status {
    while (!stop.stop_requested()) {
      const size_t chunk = next_chunk.fetch_add(1, std::memory_order_relaxed);
      if (chunk >= chunks) break;
      const size_t begin = chunk * chunk_size;
      if (Status status = run_chunk(begin, begin + std::min(chunk_size, count - begin)); !status.ok()) return status;
    }
    return {};
  };
  TaskGroup group(executor);
  for (size_t task = 0; task < std::min(tasks, chunks); ++task) group.Spawn(take_chunks);
  return group.Wait();
}

}  // namespace trpc::internal
