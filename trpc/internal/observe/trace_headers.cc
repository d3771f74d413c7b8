#include "trpc/internal/observe/trace_headers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

namespace trpc::internal {
namespace {

constexpr std::string_view kTraceParent = "traceparent";
constexpr std::string_view kTraceState = "tracestate";
// Such as "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01".
constexpr size_t kParentSize = 55;
// Sampled, and the promise that the trace id is random. The others must not be passed on.
constexpr uint8_t kKnownFlags = 3;

bool IsHeader(std::string_view key, std::string_view name) {
  return key.size() == name.size() && absl::EqualsIgnoreCase({key.data(), key.size()}, {name.data(), name.size()});
}

std::string_view WithoutPadding(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::optional<uint64_t> ReadLowerHex(std::string_view digits) {
  uint64_t value = 0;
  for (const char digit : digits) {
    const bool decimal = digit >= '0' && digit <= '9';
    if (!decimal && (digit < 'a' || digit > 'f')) return std::nullopt;
    value = value << 4 | static_cast<uint64_t>(decimal ? digit - '0' : digit - 'a' + 10);
  }
  return value;
}

SpanContext ParseParent(std::string_view text) {
  if (text.size() < kParentSize || text[2] != '-' || text[35] != '-' || text[52] != '-') return {};
  const auto field = [text](size_t start, size_t size) { return ReadLowerHex(text.substr(start, size)); };
  const auto version = field(0, 2);
  const auto high = field(3, 16);
  const auto low = field(19, 16);
  const auto span_id = field(36, 16);
  const auto flags = field(53, 2);
  if (!version || !high || !low || !span_id || !flags || *version == 0xff || *span_id == 0) return {};
  // Only a later version may have more fields.
  if (text.size() > kParentSize && (*version == 0 || text[kParentSize] != '-')) return {};
  const TraceId trace_id{*high, *low};
  return trace_id ? SpanContext{trace_id, *span_id, static_cast<uint8_t>(*flags & kKnownFlags)} : SpanContext();
}

// Empty unless there is exactly one.
std::string_view FindParent(const Metadata& metadata) {
  std::optional<std::string_view> found;
  for (const auto [key, value] : metadata) {
    if (IsHeader(key, kTraceParent) && std::exchange(found, value)) return {};
  }
  return WithoutPadding(found.value_or(""));
}

std::string JoinStates(const Metadata& metadata) {
  std::string list;
  for (const auto [key, value] : metadata) {
    if (IsHeader(key, kTraceState) && !value.empty()) list.append(list.empty() ? "" : ",").append(value);
  }
  return list;
}

std::string_view KeyOfMember(std::string_view member) { return member.substr(0, member.find('=')); }

bool IsMember(std::string_view member) {
  constexpr size_t kLongestPart = 256;
  const std::string_view key = KeyOfMember(member);
  const std::string_view value = member.substr(std::min(key.size() + 1, member.size()));
  const auto starts_key = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c); };
  const auto in_key = [&](char c) { return starts_key(c) || std::string_view("_-*/@").find(c) != std::string::npos; };
  const auto in_value = [](char c) { return absl::ascii_isprint(c) && c != '='; };
  return !key.empty() && key.size() <= kLongestPart && starts_key(key[0]) && std::ranges::all_of(key, in_key) &&
         !value.empty() && value.size() <= kLongestPart && std::ranges::all_of(value, in_value);
}

// Long members go first, and then those at the end.
void ShortenState(std::vector<std::string_view>& members) {
  constexpr size_t kLongestList = 512;
  constexpr size_t kLongMember = 128;
  size_t size = 0;
  for (const std::string_view member : members) size += member.size() + 1;
  for (const size_t longer_than : {kLongMember, size_t{0}}) {
    for (auto member = members.end(); member != members.begin() && size > kLongestList + 1;) {
      if ((--member)->size() <= longer_than) continue;
      size -= member->size() + 1;
      member = members.erase(member);
    }
  }
}

void AddParent(const SpanContext& context, Metadata& metadata) {
  std::array<char, kParentSize> text{};
  fmt::format_to(text.data(), FMT_COMPILE("00-{:016x}{:016x}-{:016x}-{:02x}"), context.trace_id.high,
                 context.trace_id.low, context.span_id, context.flags);
  metadata.Add(kTraceParent, {text.data(), text.size()});
}

}  // namespace

bool IsTraceHeader(std::string_view key) { return IsHeader(key, kTraceParent) || IsHeader(key, kTraceState); }

SpanContext ReadTraceParent(const Metadata& metadata) { return ParseParent(FindParent(metadata)); }

std::string ReadTraceState(const Metadata& metadata) {
  constexpr size_t kMostMembers = 32;
  const std::string list = JoinStates(metadata);
  std::vector<std::string_view> members;
  size_t count = 0;
  for (std::string_view rest = list; !rest.empty();) {
    const size_t comma = std::min(rest.find(','), rest.size());
    const std::string_view member = WithoutPadding(rest.substr(0, comma));
    rest.remove_prefix(std::min(comma + 1, rest.size()));
    if (member.empty()) continue;
    if (++count > kMostMembers || !IsMember(member)) return {};
    if (std::ranges::find(members, KeyOfMember(member), KeyOfMember) == members.end()) members.push_back(member);
  }
  ShortenState(members);
  return fmt::to_string(fmt::join(members, ","));
}

void WriteTraceParent(const SpanContext& context, Metadata& metadata) {
  const bool same_trace = ReadTraceParent(metadata).trace_id == context.trace_id;
  Metadata changed;
  for (const auto [key, value] : metadata) {
    if (!IsHeader(key, kTraceParent) && (same_trace || !IsHeader(key, kTraceState))) changed.Add(key, value);
  }
  AddParent(context, changed);
  metadata = std::move(changed);
}

void PassTraceOn(const Metadata& incoming, const SpanContext& own, Metadata& outgoing) {
  const std::string_view header = FindParent(incoming);
  const SpanContext parent = ParseParent(header);
  const bool has_span = own.trace_id && own.span_id != parent.span_id;
  if (has_span) AddParent(own, outgoing);
  if (!parent.trace_id) return;
  // A later version's extra fields, and a state that is not looked into, could hold what no header may.
  const auto printable = [](std::string_view text) {
    return std::ranges::all_of(text, [](char c) { return absl::ascii_isprint(c) || c == '\t'; });
  };
  if (!has_span) printable(header) ? outgoing.Add(kTraceParent, header) : AddParent(parent, outgoing);
  const std::string state = has_span ? ReadTraceState(incoming) : JoinStates(incoming);
  if (!state.empty() && printable(state)) outgoing.Add(kTraceState, state);
}

}  // namespace trpc::internal
