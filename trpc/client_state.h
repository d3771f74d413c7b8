#pragma once

// What App::clients() reports.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trpc/naming/resolver.h"
#include "trpc/runtime/clock.h"

namespace trpc {

// From best to worst. Both of the last are ejected, and get a call only now and then, as a probe.
enum class BackendHealth : uint8_t {
  kHealthy,
  // Several calls in a row failed.
  kFailing,
  // It refuses connections, or is stopping.
  kUnreachable,
};

// Each poller judges a backend by its own calls. This is the worst of their verdicts, and the sum of their counts.
struct BackendState {
  Endpoint endpoint{};
  BackendHealth health = BackendHealth::kHealthy;
  // Attempts that counted against it, and the last of them that some poller saw.
  uint64_t failures = 0;
  std::string last_failure{};
  // Neither is measured while a client has one fixed endpoint, and so nothing to choose.
  std::optional<size_t> in_flight{};
  std::optional<Duration> latency{};
};

struct ClientState {
  std::string name{};
  std::string selector_name{};
  std::string target{};
  std::vector<BackendState> backends{};
};

}  // namespace trpc
