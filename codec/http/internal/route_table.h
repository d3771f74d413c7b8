#pragma once

// What a server has at each HTTP path: a method, or plain routes.

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/codec/frame.h"
#include "trpc/codec/metadata.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

// Such as "/users/{id}/files/{path...}". The first stands for one segment that is not empty, the second for the rest.
class PathPattern {
 public:
  static Result<PathPattern> Parse(std::string_view text);

  // `path` is percent-encoded. Adds the decoded values to `parameters`, unless that is null.
  bool Match(std::string_view path, Metadata* parameters) const;
  // The reverse.
  Result<std::string> Fill(const Metadata& parameters) const;
  // An order in which the first that matches is the most specific. Neither precedes one that matches the same paths.
  bool Precedes(const PathPattern& other) const;

 private:
  struct Segment {
    enum class Kind : uint8_t { kLiteral, kParameter, kRest };
    Kind kind;
    std::string text;
  };
  std::vector<Segment> segments_;
};

// Writes as %XX all but letters, digits, "-._~" and the characters of `kept`.
std::string EscapeForUrl(std::string_view text, std::string_view kept = {});
// Whether a decoded path has a NUL, or a segment "." or "..".
bool IsUnsafePath(std::string_view path);

// It does not change once its server listens.
class HttpRouteTable {
 public:
  struct Found {
    enum class Kind : uint8_t { kMethod, kRoute, kWrongVerb, kNothing };
    Kind kind = Kind::kNothing;
    CallShape shape = CallShape::kUnary;
    // A route's, which lives as long as the table.
    std::string_view name{};
  };

  // An empty path stands for every method that has no handler of its own.
  void AddMethod(const std::string& path, CallShape shape) { methods_[path] = shape; }
  // `name` is a verb, a space and a PathPattern.
  Status AddRoute(const std::string& name, CallShape shape);

  Found Find(std::string_view verb, std::string_view path) const;
  // Whether a method's path starts with `prefix`, such as "/package.Service/".
  bool HasService(std::string_view prefix) const;
  // The value of an Allow header.
  std::string VerbsAt(std::string_view path) const;

 private:
  struct Route {
    std::string name;
    std::string verb;
    PathPattern pattern;
    CallShape shape;
  };

  absl::flat_hash_map<std::string, CallShape> methods_;
  std::vector<Route> routes_;  // By PathPattern::Precedes.
};

}  // namespace trpc::internal
