#include "trpc/internal/server/router.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/http_service.h"
#include "trpc/internal/observe/observer.h"
#include "trpc/internal/overload/shedder.h"
#include "trpc/raw_service.h"

namespace trpc::internal {

Status Router::Add(Served served) {
  auto owned = std::make_unique<const Served>(std::move(served));
  auto routes = routes_;
  HttpRouteTable http_routes = http_routes_;
  const bool has_routes = dynamic_cast<const HttpService*>(owned->service.get()) != nullptr;
  for (const Method& method : owned->service->service_methods()) {
    if (!has_routes) {
      http_routes.AddMethod(method.path, method.shape);
    } else if (Status status = http_routes.AddRoute(method.path, method.shape); !status.ok()) {
      return status;
    }
    const Dispatch dispatch = method.shape == CallShape::kUnary ? owned->dispatch : owned->stream_dispatch;
    const Route route{method, owned.get(), dispatch, owned->sheds ? std::make_shared<Shedder>() : nullptr};
    if (!routes.try_emplace(method.path, route).second) {
      return {StatusCode::kAlreadyExists, fmt::format("the method \"{}\" has two handlers", method.path)};
    }
  }
  routes_ = std::move(routes);
  http_routes_ = std::move(http_routes);
  for (const auto& [path, route] : routes_) has_streams_ |= route.method.shape != CallShape::kUnary;
  services_.push_back(std::move(owned));
  return {};
}

void Router::Observe(Observer& observer, const ServiceConfig& entry) {
  observer_ = observer.Service(CallSide::kServer, entry.name, entry.protocol);
  if (observer_ == nullptr) return;
  for (auto& [path, route] : routes_) {
    // Entries that share an address share a router.
    const std::string& name = route.served->options.name;
    ServiceObserver& service = name.empty() ? *observer_ : *observer.Service(CallSide::kServer, name, entry.protocol);
    route.observer = path.empty() || path == RawService::kAnyStream ? &service.other() : &service.Declare(path);
  }
}

const Route* Router::Find(std::string_view method) const {
  auto found = routes_.find(absl::string_view(method.data(), method.size()));
  if (found == routes_.end() && has_streams_) found = routes_.find(RawService::kAnyStream);
  if (found == routes_.end()) found = routes_.find("");
  return found != routes_.end() ? &found->second : nullptr;
}

CallShape Router::ShapeOf(std::string_view method) const {
  const Route* route = has_streams_ ? Find(method) : nullptr;
  return route != nullptr ? route->method.shape : CallShape::kUnary;
}

Status Router::Unknown(std::string_view method) const {
  const bool has_service = std::ranges::any_of(services_, [method](const auto& served) {
    return method.starts_with(fmt::format("/{}/", served->service->service_name()));
  });
  constexpr size_t kLongestQuote = 200;
  const std::string_view missing = has_service ? "method" : "service";
  return Status(StatusCode::kUnimplemented, fmt::format("{}: no such {}", method.substr(0, kLongestQuote), missing))
      .WithWireCode(has_service ? wire_code::kNoMethod : wire_code::kNoService);
}

}  // namespace trpc::internal
