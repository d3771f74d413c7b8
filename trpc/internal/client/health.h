#pragma once

#include <cstdint>

#include "trpc/client_state.h"
#include "trpc/runtime/clock.h"

namespace trpc::internal {

// What the end of an attempt says about its endpoint.
enum class Outcome : uint8_t {
  // Nothing: it was never the server's to answer.
  kNone,
  // A one-way call was queued on an open connection.
  kSent,
  kSuccess,
  // The caller gave up, so the answer would have taken at least this long.
  kAbandoned,
  // Its backup request was answered first. The answer would have taken longer, by any amount.
  kOvertaken,
  // An error that may well be the request's fault.
  kRejected,
  kFault,
  kUnreachable,
  kStopping,
};

// One poller's record of one endpoint. It reads no clock and takes no lock.
class Health {
 public:
  // An attempt that began at `started` has ended. One that took no time says nothing of the latency. A fault ejects
  // only with `may_eject`.
  void Record(Outcome outcome, TimePoint started, TimePoint now, bool may_eject);
  // Lets an endpoint that was ejected for its faults back in.
  void Reinstate();

  BackendHealth state() const { return state_; }
  bool healthy() const { return state_ == BackendHealth::kHealthy; }
  // Whether an attempt that began at `started` is from before the ejection, and so says nothing.
  bool IsOldNews(TimePoint started) const { return !healthy() && started < ejected_at_; }
  // While it is ejected: when a call may try it.
  TimePoint probe_at() const { return probe_at_; }
  void StartProbe(TimePoint now);

  // In nanoseconds, or 0 before the first answer.
  double latency() const { return latency_; }
  // The recent share of answers that were not errors. Never 0.
  double success_rate() const { return success_rate_; }
  // Has the next measurement replace the latency, rather than be averaged in.
  void MarkStale() { stale_ = true; }

 private:
  void Measure(Duration elapsed, bool may_lower);
  void Eject(BackendHealth state, TimePoint now);

  double latency_ = 0;
  double success_rate_ = 1;
  uint32_t faults_in_a_row_ = 0;
  BackendHealth state_ = BackendHealth::kHealthy;
  bool stale_ = false;
  Duration rest_{};
  TimePoint ejected_at_;
  TimePoint probe_at_;
};

}  // namespace trpc::internal
