#pragma once

#include <memory>
#include <vector>

#include "trpc/config/config.h"
#include "trpc/naming/registry.h"

namespace trpc::internal {

class Server;

// What an App has told the registry that `server.registry_name` names, if any.
class Announcements {
 public:
  // For an entry whose server is listening.
  Status Add(App& app, const ServiceConfig& entry, const Server& server);
  // Withdraws them all and then gives clients time to notice, by `deadline`.
  void Withdraw(const App& app, TimePoint deadline);

 private:
  std::vector<std::unique_ptr<Registration>> registrations_;
};

}  // namespace trpc::internal
