#pragma once

#include <cstdint>

#include "numbers.trpc.pb.h"

namespace numbers {

inline Number NumberOf(int64_t value) {
  Number number;
  number.set_value(value);
  return number;
}

// False if the sum does not fit.
inline bool Add(const Number& number, Number& sum) {
  int64_t value = 0;
  if (__builtin_add_overflow(sum.value(), number.value(), &value)) return false;
  sum.set_value(value);
  return true;
}

inline trpc::Status Overflow() { return {trpc::StatusCode::kOutOfRange, "the sum does not fit in 64 bits"}; }

}  // namespace numbers
