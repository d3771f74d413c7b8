#pragma once

#include <absl/container/node_hash_map.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/codec/codec.h"
#include "trpc/codec/http/internal/route_table.h"
#include "trpc/config/config.h"
#include "trpc/serve_options.h"
#include "trpc/service.h"

namespace trpc::internal {

class MethodObserver;
class Observer;
class ServiceObserver;
class Shedder;
template <typename Call>
struct FilterChain;

// A service as one entry serves it.
struct Served {
  std::shared_ptr<Service> service;
  ServeOptions options;
  Dispatch dispatch = Dispatch::kConcurrent;
  // Null if there are none.
  std::shared_ptr<const FilterChain<IncomingCall>> filters{};
  bool sheds = false;
  Dispatch stream_dispatch = Dispatch::kConcurrent;
};

struct Route {
  Method method;
  const Served* served = nullptr;
  Dispatch dispatch = Dispatch::kConcurrent;
  // Null unless the entry has `adaptive_limit`.
  std::shared_ptr<Shedder> shedder{};
  // Null unless calls are measured.
  MethodObserver* observer = nullptr;
};

// Finds the handler for a method's name. It does not change once its server listens.
class Router final : public MethodShapes {
 public:
  // Fails, adding nothing, if a method already has a handler or an HTTP route is not well formed.
  Status Add(Served served);
  // After the last Add: gives each method its series. What belongs to no method counts under `entry`.
  void Observe(Observer& observer, const ServiceConfig& entry);

  // Null if there is none.
  const Route* Find(std::string_view method) const;
  std::optional<CallShape> ShapeOf(std::string_view method) const override;
  // Why Find found none.
  Status Unknown(std::string_view method) const;

  // Null unless calls are measured.
  ServiceObserver* observer() const { return observer_; }
  const HttpRouteTable& http_routes() const { return http_routes_; }
  const std::vector<std::unique_ptr<const Served>>& services() const { return services_; }

 private:
  // Changes nothing if it fails.
  Status AddToHttpRoutes(const Service& service);

  std::vector<std::unique_ptr<const Served>> services_;
  absl::node_hash_map<std::string, Route> routes_;
  HttpRouteTable http_routes_;
  ServiceObserver* observer_ = nullptr;
  bool has_streams_ = false;
};

}  // namespace trpc::internal
