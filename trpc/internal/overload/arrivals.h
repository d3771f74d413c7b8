#pragma once

#include <cstddef>
#include <deque>

#include "trpc/runtime/clock.h"

namespace trpc::internal {

// When the end of a connection's input was read, for input that has to wait before it is decoded. Left in the socket,
// its calls would age unseen, and look fresh when their callers had long gone.
class Arrivals {
 public:
  // Whether `unread` bytes of input leave room for more.
  bool HasRoom(size_t unread) const { return unread < kMostBytes && marks_.size() < kMostMarks; }

  // `size` more bytes were read at `now`.
  void Add(size_t size, TimePoint now) {
    total_ += size;
    if (!marks_.empty() && now - marks_.back().time < std::chrono::milliseconds(1)) {
      marks_.back().end = total_;
    } else {
      marks_.push_back({total_, now});
    }
  }

  // When the last byte that was decoded had arrived, if `unread` bytes follow it. Forgets what came before.
  TimePoint Find(size_t unread) {
    while (marks_.size() > 1 && marks_.front().end + unread < total_) marks_.pop_front();
    return marks_.front().time;
  }

 private:
  static constexpr size_t kMostBytes = size_t{4} << 20;
  static constexpr size_t kMostMarks = 16'384;

  struct Mark {
    size_t end;
    TimePoint time;
  };

  std::deque<Mark> marks_;
  size_t total_ = 0;
};

}  // namespace trpc::internal
