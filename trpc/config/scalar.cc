#include "trpc/config/scalar.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <cmath>

#include "trpc/config/internal/messages.h"

namespace trpc {

using internal::Invalid;
using internal::Quote;

std::string Range::Describe() const {
  if (max != Range().max) return fmt::format("{} to {}", min, max);
  return min == Of<int64_t>().min ? "integer" : fmt::format("{} or more", min);
}

Result<int64_t> Range::Parse(std::string_view text) const {
  const std::string digits(internal::Trim(text));
  int64_t value = 0;
  const bool parsed =
      absl::StartsWithIgnoreCase(digits, "0x") ? absl::SimpleHexAtoi(digits, &value) : absl::SimpleAtoi(digits, &value);
  if (!parsed || value < min || value > max) {
    return Invalid(fmt::format("{} is not an integer from {} to {}", Quote(text), min, max));
  }
  return value;
}

Result<bool> Scalar<bool>::Parse(std::string_view text) {
  const std::string word = internal::Fold(text);
  if (word == "on" || word == "off") return word == "on";
  bool value = false;
  if (!absl::SimpleAtob(word, &value)) return Invalid(fmt::format("{} is neither true nor false", Quote(text)));
  return value;
}

Result<double> Scalar<double>::Parse(std::string_view text) {
  double value = 0;
  if (!absl::SimpleAtod(std::string(text), &value) || !std::isfinite(value)) {
    return Invalid(fmt::format("{} is not a number", Quote(text)));
  }
  return value;
}

std::string Scalar<double>::Print(double value) { return fmt::format("{}", value); }

Result<std::chrono::milliseconds> Scalar<std::chrono::milliseconds>::Parse(std::string_view text) {
  constexpr Range kRange = Range::Of<uint32_t>();
  const Result<int64_t> count = kRange.Parse(text);
  if (!count.ok()) {
    return Invalid(fmt::format("{} is not a whole number of milliseconds from {}", Quote(text), kRange.Describe()));
  }
  return std::chrono::milliseconds(*count);
}

}  // namespace trpc
