#pragma once

// The wording of config errors, and the comparisons of names behind it.

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "trpc/runtime/status.h"

namespace trpc::internal {

inline Status Invalid(std::string message) { return {StatusCode::kInvalidArgument, std::move(message)}; }
// For a feature of tRPC-Cpp that this framework lacks, such as "Redis".
Status Unsupported(std::string_view feature);
// `status` after "<origin>: ", unless that is empty.
Status At(std::string_view origin, Status status);

// `text` as a double-quoted YAML string on one line.
std::string QuoteWhole(std::string_view text);
// The same, cut short if it is long.
std::string Quote(std::string_view text);
// With commas between.
std::string Join(std::span<const std::string> words);

std::string_view Trim(std::string_view text);
// Trimmed and in lower case.
std::string Fold(std::string_view text);

// Whether one slip of the fingers, or letter case alone, separates the two.
bool OneSlipApart(std::string_view written, std::string_view name);
// Such as `did you mean "idle_time"?`, about the nearest of `known`.
std::string Suggest(std::string_view written, std::span<const std::string> known);

}  // namespace trpc::internal
