#include "trpc/internal/client/health.h"

#include <algorithm>
#include <utility>

namespace trpc::internal {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kFaultsToEject = 5;
// How much of an average the newest attempt makes up.
constexpr double kNewest = 1.0 / 8;
constexpr double kLeastSuccessRate = 1.0 / 64;
// One pause of either process should not make an endpoint look slow.
constexpr double kLargestStep = 4;
// A server that is stopping closes a connection once it has been quiet for a moment. A probe that came just then would
// be lost, with no way to know whether it ran.
constexpr Duration kTimeToClose = 500ms;

}  // namespace

void Health::Record(Outcome outcome, TimePoint started, TimePoint now, bool may_eject) {
  if (outcome == Outcome::kNone || IsOldNews(started)) return;
  if (outcome == Outcome::kUnreachable || outcome == Outcome::kStopping) {
    Eject(BackendHealth::kUnreachable, now);
    if (outcome == Outcome::kStopping) probe_at_ = std::max(probe_at_, now + kTimeToClose);
    return;
  }
  if (outcome == Outcome::kOvertaken) {
    // The time itself is little more than the backup's delay, by which the slowest endpoint would look nearly well.
    Measure(std::chrono::duration_cast<Duration>((now - started) * kLargestStep), /*may_lower=*/false);
    return;
  }
  if (outcome != Outcome::kSent) {
    const bool was_stale = stale_;
    // Failing fast is not being fast.
    Measure(now - started, /*may_lower=*/outcome == Outcome::kSuccess);
    if (outcome == Outcome::kAbandoned) return;
    const double success = outcome == Outcome::kSuccess ? 1 : kLeastSuccessRate;
    success_rate_ += (success - success_rate_) * (was_stale ? 0.5 : kNewest);
  }
  if (outcome != Outcome::kFault) {
    Reinstate();
  } else if (state_ == BackendHealth::kFailing || (++faults_in_a_row_ >= kFaultsToEject && may_eject)) {
    Eject(BackendHealth::kFailing, now);
  } else {
    state_ = BackendHealth::kHealthy;
  }
}

void Health::Reinstate() {
  state_ = BackendHealth::kHealthy;
  faults_in_a_row_ = 0;
}

void Health::StartProbe(TimePoint now) {
  // For a probe that hangs, or ends without saying anything.
  probe_at_ = now + std::max<Duration>(rest_, 1s);
  stale_ = true;
}

void Health::Measure(Duration elapsed, bool may_lower) {
  const bool replaces = std::exchange(stale_, false) || latency_ == 0;
  auto sample = static_cast<double>(std::max(elapsed / 1ns, int64_t{1}));
  if (elapsed == Duration() || (!may_lower && sample < latency_)) return;
  if (latency_ != 0) sample = std::min(sample, latency_ * kLargestStep);
  latency_ += (sample - latency_) * (replaces ? 1 : kNewest);
}

void Health::Eject(BackendHealth state, TimePoint now) {
  // A probe of an unreachable endpoint moves on unharmed, so those can come often. Any other may fail its call.
  const bool harmless = state == BackendHealth::kUnreachable;
  const Duration first = harmless ? 10ms : 250ms;
  const Duration longest = harmless ? 1s : 10s;
  rest_ = state == state_ ? std::min(2 * rest_, longest) : first;
  state_ = state;
  ejected_at_ = now;
  probe_at_ = now + rest_;
}

}  // namespace trpc::internal
