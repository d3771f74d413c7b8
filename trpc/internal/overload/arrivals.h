#pragma once

#include <absl/container/inlined_vector.h>

#include <cstddef>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/pool.h"

namespace trpc::internal {

// When the end of a connection's input was read, for input that has to wait before it is decoded. Left in the socket,
// its calls would age unseen, and look fresh when their callers had long gone.
class Arrivals : public Pooled {
 public:
  // The first `size` bytes were read at `now`.
  Arrivals(size_t size, TimePoint now) : marks_{{size, now}}, total_(size) {}

  // Whether `unread` bytes of input leave room for more.
  bool HasRoom(size_t unread) const { return unread < kMostBytes && marks_.size() - first_ < kMostMarks; }

  // `size` more bytes were read at `now`.
  void Add(size_t size, TimePoint now) {
    total_ += size;
    if (now - marks_.back().time < std::chrono::milliseconds(1)) {
      marks_.back().end = total_;
    } else {
      marks_.push_back({total_, now});
    }
  }

  // When the last byte that was decoded had arrived, if `unread` bytes follow it. Forgets what came before.
  TimePoint Find(size_t unread) {
    while (first_ + 1 < marks_.size() && marks_[first_].end + unread < total_) ++first_;
    if (first_ > marks_.size() / 2) {
      marks_.erase(marks_.begin(), marks_.begin() + first_);
      first_ = 0;
    }
    return marks_[first_].time;
  }

 private:
  static constexpr size_t kMostBytes = size_t{4} << 20;
  static constexpr size_t kMostMarks = 16'384;

  struct Mark {
    size_t end;
    TimePoint time;
  };

  absl::InlinedVector<Mark, 6> marks_;
  size_t first_ = 0;
  size_t total_;
};

}  // namespace trpc::internal
