#pragma once

// The plugin interface for announcing an App's services. `server.registry_name` chooses one.

#include <memory>
#include <string>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/result.h"

namespace trpc {

class App;

// One `server.service` entry that is listening.
struct ServiceInstance {
  // The entry's name, or the proto's name of each service behind an entry that has none.
  std::string name;
  std::string protocol;
  // Has `global.local_ip` in place of an ip that stands for any.
  Address address;
};

// Keeps an instance announced, and announces it again if the registry forgets it.
class Registration {
 public:
  virtual ~Registration() = default;
  // Called once, while the instance still serves and the App's clients still work. A failure is logged.
  virtual Status Withdraw(TimePoint deadline) = 0;
};

// Shared by all threads and Apps.
class Registry {
 public:
  virtual ~Registry() = default;
  // Called by App::Start, which fails if this does.
  virtual Result<std::unique_ptr<Registration>> Register(App& app, const ServiceInstance& instance) const = 0;
};

}  // namespace trpc
