#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "trpc/runtime/runtime.h"

namespace trpc::internal {

class Worker;

// A runtime's one thread that is not a worker. It logs workers that are stuck in a task and frees pooled memory that
// is no longer used. Soon after every worker has gone dormant it sleeps too, until one rouses it.
class Watchdog {
 public:
  Watchdog(const RuntimeOptions& options, FiberStock& fibers) : options_(options), fibers_(fibers) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() { Stop(); }

  void Add(Worker& worker) { watched_.push_back({.worker = &worker}); }
  Status Start();
  void Rouse();
  void Stop();

  // How long the worker had been in its present task at the last look, or zero.
  Duration TimeInTask(const Worker& worker);
  const RuntimeOptions& options() const { return options_; }

 private:
  struct Watched {
    Worker* worker = nullptr;
    uint64_t progress = 0;
    TimePoint since = kNever;  // When it was first seen in its present task.
    Duration stalled{};
    bool reported = false;
  };

  void Run();
  // Whether it has just become worth reporting.
  bool LookForStall(Watched& watched, TimePoint now);
  void Report(const Watched& watched) const;
  void Trim(bool dormant);

  const RuntimeOptions& options_;
  FiberStock& fibers_;
  std::vector<Watched> watched_;
  size_t freed_ = 0;  // Bytes that malloc may still hold.
  std::mutex mutex_;
  std::condition_variable changed_;
  bool roused_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace trpc::internal
