#include "trpc/codec/http/internal/route_table.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "trpc/codec/internal/header_text.h"

namespace trpc::internal {
namespace {

// `path` starts with a slash, or is empty.
std::string_view TakeSegment(std::string_view& path) {
  const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
  path.remove_prefix(segment.size() + 1);
  return segment;
}

bool Spells(std::string_view encoded, std::string_view text) {
  if (encoded.size() > 3 * text.size()) return false;
  return encoded.find('%') == std::string_view::npos ? encoded == text : PercentDecode(encoded) == text;
}

Status Invalid(std::string message) { return {StatusCode::kInvalidArgument, std::move(message)}; }

}  // namespace

Result<PathPattern> PathPattern::Parse(std::string_view text) {
  if (!text.starts_with('/')) return Invalid("the path must start with \"/\"");
  PathPattern pattern;
  std::set<std::string_view> names;
  while (!text.empty()) {
    std::string_view segment = TakeSegment(text);
    Segment::Kind kind = Segment::Kind::kLiteral;
    if (segment.starts_with('{') && segment.ends_with('}')) {
      kind = segment.ends_with("...}") ? Segment::Kind::kRest : Segment::Kind::kParameter;
      segment = segment.substr(1, segment.size() - (kind == Segment::Kind::kRest ? 5 : 2));
      if (segment.empty() || !names.insert(segment).second) return Invalid("each parameter needs a name of its own");
      if (kind == Segment::Kind::kRest && !text.empty()) return Invalid("a parameter with \"...\" must come last");
    }
    if (segment.find_first_of("{}") != std::string_view::npos) return Invalid("a parameter must be a whole segment");
    if (segment.find_first_of("?# ") != std::string_view::npos) return Invalid("a pattern has no query and no spaces");
    pattern.segments_.push_back(
        {kind, kind == Segment::Kind::kLiteral ? PercentDecode(segment) : std::string(segment)});
  }
  return pattern;
}

bool PathPattern::Match(std::string_view path, Metadata* parameters) const {
  for (const Segment& segment : segments_) {
    if (!path.starts_with('/')) return false;
    const std::string_view text =
        segment.kind == Segment::Kind::kRest ? std::exchange(path, {}).substr(1) : TakeSegment(path);
    if (segment.kind == Segment::Kind::kLiteral) {
      if (!Spells(text, segment.text)) return false;
      continue;
    }
    if (segment.kind == Segment::Kind::kParameter && text.empty()) return false;
    if (parameters != nullptr) parameters->Add(segment.text, PercentDecode(text));
  }
  return path.empty();
}

Result<std::string> PathPattern::Fill(const Metadata& parameters) const {
  std::string path;
  for (const Segment& segment : segments_) {
    path += '/';
    if (segment.kind == Segment::Kind::kLiteral) {
      path += EscapeForUrl(segment.text, "!$&'()*+,;=:@");
      continue;
    }
    const std::optional<std::string_view> value = parameters.Find(segment.text);
    if (!value || (value->empty() && segment.kind == Segment::Kind::kParameter)) {
      return Invalid(fmt::format("the parameter \"{}\" has no value", segment.text));
    }
    if (IsUnsafePath(*value)) return Invalid(fmt::format("the parameter \"{}\" would leave its path", segment.text));
    path += EscapeForUrl(*value, segment.kind == Segment::Kind::kRest ? "/" : "");
  }
  return path;
}

bool PathPattern::Precedes(const PathPattern& other) const {
  const auto rank = [](const Segment& segment) {
    return std::pair(segment.kind, segment.kind == Segment::Kind::kLiteral ? std::string_view(segment.text) : "");
  };
  return std::ranges::lexicographical_compare(segments_, other.segments_, {}, rank, rank);
}

std::string EscapeForUrl(std::string_view text, std::string_view kept) {
  std::string escaped;
  for (const char c : text) {
    if (absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~' ||
        kept.find(c) != std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  return escaped;
}

bool IsUnsafePath(std::string_view path) {
  for (const absl::string_view segment : absl::StrSplit(absl::string_view(path.data(), path.size()), '/')) {
    if (segment == "." || segment == "..") return true;
  }
  return path.find('\0') != std::string_view::npos;
}

Status HttpRouteTable::AddRoute(const std::string& name, CallShape shape) {
  const std::string verb = name.substr(0, name.find(' '));
  if (verb.empty() || verb == name || !std::ranges::all_of(verb, absl::ascii_isupper)) {
    return Invalid(fmt::format(R"(the route "{}" must be a verb in capitals and a path, as in "GET /users")", name));
  }
  Result<PathPattern> pattern = PathPattern::Parse(std::string_view(name).substr(verb.size() + 1));
  if (!pattern.ok()) return Invalid(fmt::format("the route \"{}\": {}", name, pattern.status().message()));
  const auto alike = std::ranges::equal_range(routes_, *pattern, &PathPattern::Precedes, &Route::pattern);
  if (const auto twin = std::ranges::find(alike, verb, &Route::verb); twin != alike.end()) {
    return {StatusCode::kAlreadyExists,
            fmt::format(R"(the routes "{}" and "{}" match the same requests)", twin->name, name)};
  }
  // GET answers HEAD as well, so a route for HEAD comes before it.
  routes_.insert(verb == "HEAD" ? alike.begin() : alike.end(), {name, verb, *std::move(pattern), shape});
  return {};
}

HttpRouteTable::Found HttpRouteTable::Find(std::string_view verb, std::string_view path) const {
  auto method = methods_.find(absl::string_view(path.data(), path.size()));
  if (method != methods_.end() && verb == "POST") return {.kind = Found::Kind::kMethod, .shape = method->second};
  bool known = method != methods_.end();
  for (const Route& route : routes_) {
    if (!route.pattern.Match(path, nullptr)) continue;
    if (route.verb == verb || (route.verb == "GET" && verb == "HEAD")) {
      return {.kind = Found::Kind::kRoute, .shape = route.shape, .name = route.name};
    }
    known = true;
  }
  method = methods_.find("");
  if (method != methods_.end() && verb == "POST") return {.kind = Found::Kind::kMethod, .shape = method->second};
  return {.kind = known ? Found::Kind::kWrongVerb : Found::Kind::kNothing};
}

bool HttpRouteTable::HasService(std::string_view prefix) const {
  return prefix.size() > 1 &&
         std::ranges::any_of(methods_, [prefix](const auto& method) { return method.first.starts_with(prefix); });
}

std::string HttpRouteTable::VerbsAt(std::string_view path) const {
  std::set<std::string> verbs;
  if (Find("POST", path).kind == Found::Kind::kMethod) verbs.insert("POST");
  for (const Route& route : routes_) {
    if (route.pattern.Match(path, nullptr)) verbs.insert(route.verb);
  }
  if (verbs.contains("GET")) verbs.insert("HEAD");
  return absl::StrJoin(verbs, ", ");
}

}  // namespace trpc::internal
