#pragma once

#include <atomic>
#include <optional>
#include <stop_token>

#include "trpc/internal/client/client_call.h"
#include "trpc/runtime/internal/spin_lock.h"
#include "trpc/runtime/internal/timer_queue.h"

namespace trpc::internal {

class Place;

// A call with a backup request. The call itself is never sent: a copy is, and a second one after the delay. The first
// to end with something that another attempt would not mend decides the call, and the other is cancelled.
class Race final : Task, Alarm, public Pooled {
 public:
  // As Cluster::Start. It frees itself.
  static void Start(ClientCall& call, Place& place, uint64_t key);

  // Takes the attempt back.
  void OnAttemptEnd(ClientCall& attempt, Executor* fallback);
  // Whether the backup request has decided the call.
  bool backup_won() const { return backup_won_; }

 private:
  struct StopAll {
    void operator()() const { race->stop_.request_stop(); }
    Race* race;
  };

  Race(ClientCall& call, Place& place) : call_(call), place_(place) {}

  ClientCall::Pointer NewAttempt();
  TimePoint Fire(TimePoint now) override;
  // Sends the backup request.
  void Run() noexcept override;
  void Unreference();

  ClientCall& call_;  // Until it is decided.
  Place& place_;
  std::stop_source stop_;
  std::optional<std::stop_callback<StopAll>> on_cancel_;
  ClientCall::Course first_course_;
  // One for each attempt under way, and one for the alarm or its task.
  std::atomic<int> references_ = 2;

  std::atomic<bool> backup_won_ = false;

  SpinLock lock_;
  const ClientCall* backup_ = nullptr;
  int running_ = 1;
  bool decided_ = false;
  bool may_have_run_ = false;
};

}  // namespace trpc::internal
