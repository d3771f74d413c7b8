#pragma once

// How a single value of a config file is read and written. Specialize Scalar to give keys a type of your own.

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "trpc/runtime/result.h"

namespace trpc {

template <typename T>
struct Scalar;

template <typename T>
concept ScalarValue = requires(const T& value, std::string_view text) {
  { Scalar<T>::Describe() } -> std::same_as<std::string>;
  { Scalar<T>::Parse(text) } -> std::same_as<Result<T>>;
  { Scalar<T>::Print(value) } -> std::same_as<std::string>;
};

// The integers from `min` to `max`, both included.
struct Range {
  // As much of T as an int64_t holds.
  template <std::integral T>
  static constexpr Range Of() {
    constexpr uint64_t kLargest = std::numeric_limits<int64_t>::max();
    return {std::numeric_limits<T>::min(),
            static_cast<int64_t>(std::min<uint64_t>(std::numeric_limits<T>::max(), kLargest))};
  }

  std::string Describe() const;
  // Decimal, or hexadecimal after "0x".
  Result<int64_t> Parse(std::string_view text) const;

  int64_t min = 0;
  int64_t max = std::numeric_limits<int64_t>::max();
};

template <std::integral T>
struct Scalar<T> {
  static std::string Describe() { return Range::Of<T>().Describe(); }
  static Result<T> Parse(std::string_view text) {
    Result<int64_t> value = Range::Of<T>().Parse(text);
    if (!value.ok()) return std::move(value).status();
    return static_cast<T>(*value);
  }
  static std::string Print(T value) { return std::to_string(value); }
};

template <>
struct Scalar<bool> {
  static std::string Describe() { return "true or false"; }
  static Result<bool> Parse(std::string_view text);
  static std::string Print(bool value) { return value ? "true" : "false"; }
};

template <>
struct Scalar<double> {
  static std::string Describe() { return "number"; }
  static Result<double> Parse(std::string_view text);
  static std::string Print(double value);
};

template <>
struct Scalar<std::string> {
  static std::string Describe() { return "text"; }
  static Result<std::string> Parse(std::string_view text) { return std::string(text); }
  static std::string Print(const std::string& value) { return value; }
};

// At most 2^32 - 1, which is 49 days: adding it to a time point cannot overflow.
template <>
struct Scalar<std::chrono::milliseconds> {
  static std::string Describe() { return "milliseconds"; }
  static Result<std::chrono::milliseconds> Parse(std::string_view text);
  static std::string Print(std::chrono::milliseconds value) { return std::to_string(value.count()); }
};

}  // namespace trpc
