#include "trpc/codec/internal/json_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <charconv>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>

#include "trpc/codec/internal/decimal.h"

namespace trpc::internal {
namespace {

using Utf8 = boost::locale::utf::utf_traits<char>;
using Utf16 = boost::locale::utf::utf_traits<char16_t>;

constexpr std::string_view kEscapeLetters = "\"\\bfnrt/";
constexpr std::string_view kEscaped = "\"\\\b\f\n\r\t/";

// The ASCII that stands for itself in a string. Angle brackets do not, so that JSON within a page cannot close a tag.
constexpr auto kIsPlain = [] {
  std::array<bool, 256> plain{};
  for (size_t c = ' '; c < 0x7f; ++c) plain[c] = c != '"' && c != '\\' && c != '<' && c != '>';
  return plain;
}();

// The controls and invisible format characters, which protobuf's library escapes.
bool IsEscaped(uint32_t point) {
  static constexpr auto kRanges = std::to_array<std::pair<uint32_t, uint32_t>>({{0, 0x9f},
                                                                                {0xad, 0xad},
                                                                                {0x600, 0x603},
                                                                                {0x6dd, 0x6dd},
                                                                                {0x70f, 0x70f},
                                                                                {0x17b4, 0x17b5},
                                                                                {0x200b, 0x200f},
                                                                                {0x2028, 0x202e},
                                                                                {0x2060, 0x2064},
                                                                                {0x206a, 0x206f},
                                                                                {0xfeff, 0xfeff},
                                                                                {0xfff9, 0xfffb},
                                                                                {0x1d173, 0x1d17a},
                                                                                {0xe0001, 0xe0001},
                                                                                {0xe0020, 0xe007f}});
  const auto* const range = std::ranges::lower_bound(kRanges, point, {}, &std::pair<uint32_t, uint32_t>::second);
  return range != kRanges.end() && point >= range->first;
}

// Moves the plain characters at the start of `from` to `to`.
void MovePlain(std::string_view& from, std::string& to) {
  const char* const end = std::ranges::find_if_not(from, [](char c) { return kIsPlain[static_cast<uint8_t>(c)]; });
  const auto size = static_cast<size_t>(end - from.data());
  to.append(from.substr(0, size));
  from.remove_prefix(size);
}

// Takes one character from `text`, or one byte if that is not UTF-8.
std::optional<uint32_t> TakeCharacter(std::string_view& text) {
  const char* at = text.data();
  const uint32_t point = Utf8::decode(at, text.data() + text.size());
  const bool valid = boost::locale::utf::is_valid_codepoint(point);
  text.remove_prefix(valid ? static_cast<size_t>(at - text.data()) : 1);
  return valid ? std::optional(point) : std::nullopt;
}

// Takes \uXXXX.
std::optional<uint32_t> TakeUtf16Unit(std::string_view& text) {
  constexpr size_t kSize = 6;
  uint16_t unit = 0;
  if (text.size() < kSize || !text.starts_with("\\u") ||
      std::from_chars(text.data() + 2, text.data() + kSize, unit, 16).ptr != text.data() + kSize) {
    return std::nullopt;
  }
  text.remove_prefix(kSize);
  return unit;
}

}  // namespace

bool AppendJsonString(std::string_view text, std::string& json) {
  bool valid = true;
  json += '"';
  for (MovePlain(text, json); !text.empty(); MovePlain(text, json)) {
    const size_t letter = kEscaped.find(text[0]);
    const std::optional<uint32_t> character = TakeCharacter(text);
    valid &= character.has_value();
    const uint32_t point = character.value_or(0xfffd);
    if (letter != std::string_view::npos) {
      json += {'\\', kEscapeLetters[letter]};
    } else if (IsEscaped(point)) {
      std::u16string units;
      Utf16::encode(point, std::back_inserter(units));
      for (const uint16_t unit : units) json += fmt::format("\\u{:04x}", unit);
    } else {
      Utf8::encode(point, std::back_inserter(json));
    }
  }
  json += '"';
  return valid;
}

bool JsonScanner::TakeWord(std::string_view word) {
  if (Peek() != word[0] || !rest_.starts_with(word)) return false;
  rest_.remove_prefix(word.size());
  return true;
}

bool JsonScanner::TakeString(std::string& text) {
  text.clear();
  if (!Take('"')) return false;
  for (MovePlain(rest_, text); !rest_.starts_with('"'); MovePlain(rest_, text)) {
    if (rest_.empty()) return false;
    if (rest_[0] == '\\') {
      if (!TakeEscape(text)) return false;
      continue;
    }
    const std::optional<uint32_t> point = TakeCharacter(rest_);
    if (!point || *point < ' ') return false;
    Utf8::encode(*point, std::back_inserter(text));
  }
  rest_.remove_prefix(1);
  return true;
}

bool JsonScanner::TakeEscape(std::string& text) {
  if (const size_t letter = rest_.size() > 1 ? kEscapeLetters.find(rest_[1]) : std::string_view::npos;
      letter != std::string_view::npos) {
    text += kEscaped[letter];
    rest_.remove_prefix(2);
    return true;
  }
  std::optional<uint32_t> point = TakeUtf16Unit(rest_);
  if (point && Utf16::is_first_surrogate(*point)) {
    const std::optional<uint32_t> second = TakeUtf16Unit(rest_);
    if (!second || !Utf16::is_second_surrogate(*second)) return false;
    point = Utf16::combine_surrogate(*point, *second);
  }
  if (!point || !boost::locale::utf::is_valid_codepoint(*point)) return false;
  Utf8::encode(*point, std::back_inserter(text));
  return true;
}

std::string_view JsonScanner::TakeNumber() {
  Peek();
  size_t size = 0;
  const auto take = [&](std::string_view choices) {
    const bool found = size < rest_.size() && choices.find(rest_[size]) != std::string_view::npos;
    size += found ? 1 : 0;
    return found;
  };
  const auto take_digits = [&] {
    const size_t start = size;
    while (size < rest_.size() && rest_[size] >= '0' && rest_[size] <= '9') ++size;
    return size > start;
  };
  take("-");
  if (!take("0") && !take_digits()) return {};
  if (take(".") && !take_digits()) return {};
  if (take("eE")) {
    take("+-");
    if (!take_digits()) return {};
  }
  const std::string_view number = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return number;
}

bool JsonScanner::SkipValue(int depth) {
  if (depth <= 0) return false;
  std::string text;
  switch (Peek()) {
    case '{':
      return TakeObject([&](const std::string& /*key*/) { return SkipValue(depth - 1); });
    case '[':
      return TakeArray([&] { return SkipValue(depth - 1); });
    case '"':
      return TakeString(text);
    default:
      return TakeWord("true") || TakeWord("false") || TakeWord("null") || ParseDecimal<double>(TakeNumber());
  }
}

}  // namespace trpc::internal
