#pragma once

#include <memory>

namespace trpc::internal {

class HealthBoard;
class Server;

// Adds health and reflection to a server that has all its own services, as its config asks. A service that the program
// serves itself is left to it.
void AddStandardServices(Server& server, const std::shared_ptr<HealthBoard>& health);

}  // namespace trpc::internal
