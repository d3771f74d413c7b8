#pragma once

// The plugin interface for finding a service's endpoints. A client's `selector_name` chooses one.

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/runtime/net/address.h"
#include "trpc/runtime/result.h"

namespace trpc {

class App;
struct ClientConfig;

struct Endpoint {
  static constexpr uint32_t kMaxWeight = 1'000'000;
  friend bool operator==(const Endpoint&, const Endpoint&) = default;

  Address address{};
  // Its share of the calls, relative to the others'. With 0 it is left out.
  uint32_t weight = 1;
  // The "host:port" that requests name it by. Empty for the address itself.
  std::string authority{};
};

// What one client asks of its resolver.
struct ResolveRequest {
  App& app;
  // Valid only during Watch.
  const ClientConfig& client;
  // Replaces the client's whole list. It may be called from any thread at any time, even after the App is gone, and
  // takes time in proportion to the list. An empty list is ignored, so that the client keeps its last good one.
  std::function<void(std::vector<Endpoint>)> update;
  // Stopped when the client closes. Its callbacks must not wait.
  std::stop_token closed;
};

// A resolver's background work for one client. It is destroyed some time after `closed` is stopped, at the latest by
// App::Stop, and waits for that work to end.
class Subscription {
 public:
  virtual ~Subscription() = default;
};

// Shared by all threads and Apps.
class Resolver {
 public:
  virtual ~Resolver() = default;

  // Whether a client's `target` is well formed. Looks nothing up.
  virtual Status CheckTarget(std::string_view target) const = 0;

  // Called by App::Connect, which fails if this does. It should give the first list before it returns, since calls fail
  // while there is none. The result is null if the list will never change.
  virtual Result<std::unique_ptr<Subscription>> Watch(ResolveRequest request) const = 0;
};

}  // namespace trpc
