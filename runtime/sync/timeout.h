#pragma once

// The parameters of timed waits. Each converts from what the standard library's waits accept, and takes a time too far
// off to represent, such as hours::max(), as no limit.

#include <chrono>

#include "trpc/runtime/clock.h"

namespace trpc {

// Any std::chrono::duration.
class AnyDuration {
 public:
  template <typename Rep, typename Period>
  AnyDuration(std::chrono::duration<Rep, Period> duration) {
    const std::chrono::duration<double> seconds = duration;
    if (seconds.count() <= 0) return;
    duration_ = seconds < Duration::max() / 2 ? std::chrono::ceil<Duration>(duration) : Duration::max();
  }

  TimePoint FromNow() const { return After(duration_); }

 private:
  Duration duration_{};
};

// A time on any clock. Setting that clock afterwards does not move the end of the wait.
class AnyTimePoint {
 public:
  AnyTimePoint(TimePoint time) : time_(time) {}
  template <typename OtherClock, typename OtherDuration>
  AnyTimePoint(std::chrono::time_point<OtherClock, OtherDuration> time) {
    using Wide = std::chrono::duration<long double, std::nano>;
    time_ = AnyDuration(Wide(time.time_since_epoch()) - Wide(OtherClock::now().time_since_epoch())).FromNow();
  }

  TimePoint get() const { return time_; }

 private:
  TimePoint time_;
};

}  // namespace trpc
