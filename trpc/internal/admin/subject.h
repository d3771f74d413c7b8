#pragma once

#include <cstddef>
#include <vector>

#include "trpc/app.h"

namespace trpc::internal {

class HealthBoard;
class Server;

// The App that an admin port shows. Nothing that the port asks of it may wait for one of its workers.
struct Subject {
  const App& app;
  HealthBoard& health;
  std::vector<const Runtime*> runtimes;
  std::vector<const Server*> servers;
};

// Of each line of a chart, one a second.
inline constexpr size_t kKeptPoints = 300;

// Times in JSON are in seconds.
inline double Seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

}  // namespace trpc::internal
