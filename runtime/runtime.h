#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/executor.h"
#include "trpc/runtime/log.h"
#include "trpc/runtime/result.h"
#include "trpc/runtime/thread_model.h"

namespace trpc {

namespace internal {
class FiberStock;
class Group;
class Inspector;
class Watchdog;
}  // namespace internal

struct RuntimeOptions {
  // For the log.
  std::string name = "default";
  Logger logger{};
  // A task that keeps its thread for this long is logged with a backtrace. Zero turns that off.
  Duration stall_time = std::chrono::seconds(2);
  // Whether workers time their sleeps, from which the admin page works out their load.
  bool measures_load = false;
};

// The running threads of one thread model. A process may have several.
class Runtime final : public Executor {
 public:
  // Lays the model out over this machine.
  static Result<std::unique_ptr<Runtime>> Start(const ThreadModel& model, RuntimeOptions options = {});
  static Result<std::unique_ptr<Runtime>> Start(const Layout& layout, RuntimeOptions options = {});

  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  // Waits for every task that is queued, running or waiting, then ends the threads. Not from one of those threads.
  ~Runtime();

  // Whether, by `deadline`, no task was queued, running or waiting.
  bool WaitUntilIdle(TimePoint deadline);
  // The same for a runtime that is about to stop: Timers are put off meanwhile, so that they cannot keep it busy.
  bool Drain(TimePoint deadline);

  // From one of this runtime's threads the task stays in that thread's group; otherwise groups take turns.
  void Post(Task& task) override;
  size_t concurrency() const override { return threads_.size(); }
  const std::shared_ptr<internal::TimerQueue>& timers() override;

  // One of the concurrency() threads that run user code. What is posted to it starts on that thread, which needs
  // merge or separate; on fiber it starts in that thread's group.
  Executor& thread(size_t index) { return *threads_.at(index); }

  // Whether a task that is posted to thread() runs on that thread alone, even after it has waited.
  bool has_named_threads() const;

  const RuntimeOptions& options() const { return options_; }
  // The groups that poll, for placing connections.
  std::span<internal::Group* const> polling_groups() const { return polling_groups_; }

 private:
  friend class internal::Inspector;

  explicit Runtime(RuntimeOptions options);
  Status Build(const Layout& layout);
  internal::Group& GroupForCaller();
  // Leaves the Timers held.
  bool HoldTimersUntilIdle(TimePoint deadline);
  void HoldTimers(bool held);
  // A number that changes whenever a task starts, or none if any is queued, running or waiting.
  std::optional<uint64_t> ProgressIfIdle() const;

  const RuntimeOptions options_;
  std::unique_ptr<internal::FiberStock> fibers_;
  std::vector<std::unique_ptr<internal::Group>> groups_;
  std::vector<internal::Group*> polling_groups_;
  std::vector<internal::Group*> handler_groups_;
  std::vector<Executor*> threads_;
  std::unique_ptr<internal::Watchdog> watchdog_;
  std::atomic<size_t> next_group_ = 0;
  bool started_ = false;
};

}  // namespace trpc
