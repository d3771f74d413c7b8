#include "trpc/internal/server/router.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/observe/observer.h"
#include "trpc/internal/overload/shedder.h"

namespace trpc::internal {

Status Router::Add(Served served) {
  const std::span<const Method> methods = served.service->service_methods();
  absl::flat_hash_set<std::string> paths;
  for (const Method& method : methods) {
    if (!routes_.contains(method.path) && paths.insert(method.path).second) continue;
    return {StatusCode::kAlreadyExists, fmt::format("the method \"{}\" has two handlers", method.path)};
  }
  if (Status status = AddToHttpRoutes(*served.service); !status.ok()) return status;
  const Served& owned = *services_.emplace_back(std::make_unique<const Served>(std::move(served)));
  for (const Method& method : methods) {
    const bool streams = method.shape != CallShape::kUnary;
    has_streams_ |= streams;
    const Route route{method, &owned, streams ? owned.stream_dispatch : owned.dispatch,
                      owned.sheds ? std::make_shared<Shedder>() : nullptr};
    routes_.try_emplace(method.path, route);
  }
  return {};
}

Status Router::AddToHttpRoutes(const Service& service) {
  if (service.service_kind() != ServiceKind::kHttpRoutes) {
    for (const Method& method : service.service_methods()) http_routes_.AddMethod(method.path, method.shape);
    return {};
  }
  HttpRouteTable table = http_routes_;
  for (const Method& route : service.service_methods()) {
    if (Status status = table.AddRoute(route.path, route.shape); !status.ok()) return status;
  }
  http_routes_ = std::move(table);
  return {};
}

void Router::Observe(Observer& observer, const ServiceConfig& entry) {
  observer_ = observer.Service(CallSide::kServer, entry.name, entry.protocol);
  if (observer_ == nullptr) return;
  for (auto& [path, route] : routes_) {
    // Entries that share an address share a router.
    const std::string& name = route.served->options.name;
    ServiceObserver& service = name.empty() ? *observer_ : *observer.Service(CallSide::kServer, name, entry.protocol);
    route.observer = path == Method::kAnyCall || path == Method::kAnyStream ? &service.other() : &service.Declare(path);
  }
}

const Route* Router::Find(std::string_view method) const {
  auto found = routes_.find(absl::string_view(method.data(), method.size()));
  if (found == routes_.end() && has_streams_) found = routes_.find(Method::kAnyStream);
  if (found == routes_.end()) found = routes_.find(Method::kAnyCall);
  return found != routes_.end() ? &found->second : nullptr;
}

std::optional<CallShape> Router::ShapeOf(std::string_view method) const {
  const Route* route = Find(method);
  return route != nullptr ? std::optional(route->method.shape) : std::nullopt;
}

Status Router::Unknown(std::string_view method) const {
  const size_t slash = method.starts_with('/') ? method.find('/', 1) : std::string_view::npos;
  const bool has_service = slash != std::string_view::npos && std::ranges::any_of(services_, [&](const auto& served) {
                             return served->service->service_name() == method.substr(1, slash - 1);
                           });
  constexpr size_t kLongestQuote = 200;
  const std::string_view missing = has_service ? "method" : "service";
  return Status(StatusCode::kUnimplemented, fmt::format("{}: no such {}", method.substr(0, kLongestQuote), missing))
      .WithWireCode(has_service ? wire_code::kNoMethod : wire_code::kNoService);
}

}  // namespace trpc::internal
