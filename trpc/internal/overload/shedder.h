#pragma once

// The adaptive limit on how long one method's calls may queue.
//
// A long queue alone proves nothing: a burst or a deep pipeline has one too, and all its calls may still be served.
// But under overload the queue grows until each call starts just before its deadline, and then nearly all the work is
// done for callers who have left. So nothing is refused until calls have really been lost, without a break, for a
// while. From then on calls that have used half their spare time are refused, and the rest are answered in good time.
//
// That goes on while there are calls to refuse. Callers who replace each refused call at once could keep it going for
// ever, so now and then the evidence lapses and has to be found again.
//
// Callers who are hopelessly impatient must not get the calls of others refused, so evidence is kept apart by the time
// that a call was allowed, in powers of two. Only calls that have queued for long come here at all, and they write at
// most once a millisecond. Races between them only blur the estimates.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "trpc/runtime/clock.h"

namespace trpc::internal {

class Shedder {
 public:
  // A call that may wait for `patience`, and has waited for less than this, need not ask.
  static Duration Exempt(Duration patience) { return std::min(patience / 8, kLongestQueue / 2); }

  // Whether a call that still has time should not start.
  bool Refuses(TimePoint arrival, Duration patience, TimePoint now);
  // A call ran out of time in the queue, or in its handler after queueing.
  void NoteLoss(Duration patience, TimePoint now);
  // The handler of a call that was not refused took this long.
  void NoteCost(Duration cost);

 private:
  // Under overload, whatever callers allow. It is also how long recovery takes.
  static constexpr Duration kLongestQueue = std::chrono::milliseconds(400);

  struct Evidence {
    // The latest unbroken run of losses, and in how many separate milliseconds it had one.
    std::atomic<TimePoint> first_loss;
    std::atomic<TimePoint> last_loss;
    std::atomic<uint32_t> losses = 0;
    std::atomic<TimePoint> last_refusal;
    std::atomic<TimePoint> lapses_at;
    std::atomic<Duration> term = Duration();
  };

  Evidence& EvidenceFor(Duration patience);
  Duration cost() const { return cost_.load(std::memory_order_relaxed); }

  // Near the least that a handler has lately taken.
  std::atomic<Duration> cost_ = Duration();
  std::array<Evidence, 16> evidence_;
};

}  // namespace trpc::internal
