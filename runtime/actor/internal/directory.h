#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <boost/intrusive/list.hpp>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "trpc/runtime/actor/internal/cell.h"
#include "trpc/runtime/actor/options.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

// A system's running actors and their names, and what they share. It lasts as long as any reference to one of them.
// Sending and scheduling never lock it.
class Directory : public std::enable_shared_from_this<Directory> {
 public:
  Directory(Executor& executor, ActorSystemOptions options);

  const ActorSystemOptions& options() const { return options_; }
  Scheduler& scheduler() { return *scheduler_; }
  const std::shared_ptr<TimerQueue>& timers() const { return timers_; }

  // Starts the actor.
  Result<boost::intrusive_ptr<Cell>> Add(std::unique_ptr<Actor> actor, const ActorOptions& options);
  Result<boost::intrusive_ptr<Cell>> Find(std::string_view name, absl::FunctionRef<bool(Actor&)> has_type);
  size_t size();
  // Refuses new actors, interrupts the others, and is ready once they have all stopped.
  Future<> StopAll();

  // For a cell that is stopping, first one and then the other. Remove() hands over the directory's reference.
  void ReleaseName(const Cell& cell);
  boost::intrusive_ptr<Cell> Remove(Cell& cell);

 private:
  const ActorSystemOptions options_;
  const std::shared_ptr<Scheduler> scheduler_;
  const std::shared_ptr<TimerQueue> timers_;

  std::mutex mutex_;
  boost::intrusive::list<Cell> cells_;
  absl::flat_hash_map<std::string_view, Cell*, std::hash<std::string_view>> names_;
  bool stopping_ = false;
  std::vector<Promise<>> when_empty_;
};

}  // namespace trpc::internal
