#pragma once

#include <cstdint>
#include <memory>

#include "trpc/config/overload.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/status.h"

namespace trpc::internal {

// Counts calls against one limit. Thread-safe, and never waits.
class Limiter {
 public:
  // What is known of a call that was let in.
  struct Stay {
    TimePoint start;
    TimePoint end;
    TimePoint deadline = kNever;
  };

  // Null for LimiterConfig::Kind::kNone.
  static std::unique_ptr<Limiter> Make(LimiterConfig config);
  virtual ~Limiter() = default;

  // An error, marked as not run, counts nothing. Success is followed by one of the next two.
  virtual Status Acquire(TimePoint now) = 0;
  // The call has ended.
  virtual void Release(const Stay& /*stay*/) {}
  // Another limit has refused the call that this one let in at `now`.
  virtual void Refund(TimePoint now) = 0;
};

}  // namespace trpc::internal
