#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trpc/runtime/net/tls.h"

namespace trpc {

// The `server.admin_*` keys. See docs/admin.md.
struct AdminConfig {
  // There is no admin port unless this is set. 0 takes any free port.
  std::optional<uint16_t> port{};
  std::string ip = "127.0.0.1";
  // The names by which it may be asked for, besides IP addresses and "localhost".
  std::vector<std::string> hosts{};
  // As for the filter `bearer_token`.
  std::string token{};
  std::string token_file{};
  std::chrono::milliseconds idle_time{60'000};
  // How long every worker of a thread model must be stuck for /healthz to fail. Zero is never.
  std::chrono::milliseconds stuck_time{30'000};
  TlsOptions ssl{};
};

}  // namespace trpc
