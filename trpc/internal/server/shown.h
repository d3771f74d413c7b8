#pragma once

#include <atomic>
#include <concepts>

namespace trpc::internal {

// A count that one thread at a time changes, at the cost of a plain integer, and that any thread may read.
template <std::integral T>
class Shown {
 public:
  operator T() const { return value_.load(std::memory_order_relaxed); }
  T operator++() { return Set(*this + 1); }
  T operator--() { return Set(*this - 1); }

 private:
  T Set(T value) {
    value_.store(value, std::memory_order_relaxed);
    return value;
  }

  std::atomic<T> value_ = 0;
};

}  // namespace trpc::internal
