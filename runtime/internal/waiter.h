#pragma once

// Park and wake: the one primitive under every way of waiting. A task that parks keeps its stack and frees its thread;
// a thread outside the runtime blocks.
//
// A Waiter serves one wait. One party parks, and one calls Wake() once, before or after, from any thread. Wake()
// happens before the return of a park that reports it, and the Waiter may be destroyed as soon as that park returns.
// After a timeout, either make sure that Wake() will never be called or park again until it has been.

#include <atomic>
#include <cstdint>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/resume_point.h"

namespace trpc::internal {

class Fiber;

class Waiter {
 public:
  Waiter() = default;
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() = default;

  void Park();
  // Whether it was woken.
  bool ParkUntil(TimePoint deadline);
  void Wake() { Signal(kWoken); }

 private:
  class Timeout;
  enum Bits : uint32_t { kWoken = 1, kExpired = 2, kFiberParked = 4, kThreadParked = 8 };

  void Signal(Bits reason);
  bool BlockThread(TimePoint deadline);
  static void OnSuspended(Fiber& fiber, void* waiter);

  std::atomic<uint32_t> state_ = 0;
  Fiber* fiber_ = nullptr;
  ResumePoint resume_;
};

}  // namespace trpc::internal
