#include "trpc/config/internal/messages.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace trpc::internal {
namespace {

constexpr size_t kLongestShown = 120;

// Insertions, deletions, substitutions and swaps of neighbours, whatever the letter case.
size_t EditDistance(std::string_view written, std::string_view name) {
  const std::string a = Fold(written.substr(0, kLongestShown));
  const std::string b = Fold(name);
  std::vector cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      const size_t substitution = cost[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, substitution});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost.back().back();
}

}  // namespace

Status Unsupported(std::string_view feature) {
  return {StatusCode::kUnimplemented, fmt::format("there is no support for {}", feature)};
}

Status At(std::string_view origin, Status status) {
  return origin.empty() ? std::move(status) : std::move(status).WithContext(origin);
}

std::string QuoteWhole(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    if (absl::ascii_iscntrl(c)) {
      quoted += fmt::format("\\x{:02x}", c);
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

std::string Quote(std::string_view text) {
  if (text.size() <= kLongestShown) return QuoteWhole(text);
  // Not within a character, which in UTF-8 has up to three bytes after its first.
  size_t size = kLongestShown;
  while (size > kLongestShown - 3 && (static_cast<unsigned char>(text[size]) & 0xc0) == 0x80) --size;
  return QuoteWhole(text.substr(0, size)) + "...";
}

std::string Join(std::span<const std::string> words) { return absl::StrJoin(words, ", "); }

std::string_view Trim(std::string_view text) {
  while (!text.empty() && absl::ascii_isspace(text.front())) text.remove_prefix(1);
  while (!text.empty() && absl::ascii_isspace(text.back())) text.remove_suffix(1);
  return text;
}

std::string Fold(std::string_view text) { return absl::AsciiStrToLower(std::string(Trim(text))); }

bool OneSlipApart(std::string_view written, std::string_view name) { return EditDistance(written, name) <= 1; }

std::string Suggest(std::string_view written, std::span<const std::string> known) {
  if (known.empty()) return "none is known";
  const std::string& nearest =
      *std::ranges::min_element(known, {}, [written](const std::string& name) { return EditDistance(written, name); });
  if (EditDistance(written, nearest) <= std::max<size_t>(2, nearest.size() / 3)) {
    return fmt::format("did you mean {}?", Quote(nearest));
  }
  return fmt::format("the nearest known one is {}", Quote(nearest));
}

}  // namespace trpc::internal
