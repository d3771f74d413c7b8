#include "trpc/config/overload.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "trpc/config/internal/messages.h"

namespace trpc {
namespace {

using Kind = LimiterConfig::Kind;
using Name = std::pair<std::string_view, Kind>;

constexpr std::array<Name, 5> kNames = {{{"seconds", Kind::kSeconds},
                                         {"default", Kind::kSeconds},
                                         {"smooth", Kind::kSmooth},
                                         {"concurrency", Kind::kConcurrency},
                                         {"adaptive", Kind::kAdaptive}}};

}  // namespace

Result<LimiterConfig> Scalar<LimiterConfig>::Parse(std::string_view text) {
  text = internal::Trim(text);
  if (text.empty()) return LimiterConfig();
  const size_t open = text.find('(');
  const auto* name = std::ranges::find(kNames, internal::Fold(text.substr(0, open)), &Name::first);
  if (name == kNames.end() || open == std::string_view::npos || !text.ends_with(')')) {
    return internal::Invalid(fmt::format(
        "{} is not one of: default(N), seconds(N), smooth(N), concurrency(N), adaptive(N)", internal::Quote(text)));
  }
  const Result<int64_t> limit =
      Range{1, Range::Of<int32_t>().max}.Parse(internal::Trim(text.substr(open + 1, text.size() - open - 2)));
  if (!limit.ok()) return limit.status();
  return LimiterConfig{name->second, static_cast<uint32_t>(*limit)};
}

std::string Scalar<LimiterConfig>::Print(LimiterConfig value) {
  if (value.kind == Kind::kNone) return "";
  return fmt::format("{}({})", std::ranges::find(kNames, value.kind, &Name::second)->first, value.limit);
}

}  // namespace trpc
