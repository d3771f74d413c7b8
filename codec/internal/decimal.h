#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace trpc::internal {

// Nothing unless all of `text` is a decimal Number.
template <typename Number>
std::optional<Number> ParseDecimal(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

}  // namespace trpc::internal
