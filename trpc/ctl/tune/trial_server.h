#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trpc/ctl/tune/server_file.h"
#include "trpc/ctl/tune/supervisor.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/net/address.h"

namespace trpc::ctl {

// Stands for the trial's config file in a server's command.
inline constexpr std::string_view kConfigPlaceholder = "{config}";

// The user's server, running one candidate until this object goes.
class TrialServer {
 public:
  TrialServer() = default;
  TrialServer(const TrialServer&) = delete;
  TrialServer& operator=(const TrialServer&) = delete;
  ~TrialServer();

  // Waits until it listens. Fails with kDeadlineExceeded if it neither does so nor ends within `patience`.
  Status Start(const ServerFile& file, const Candidate& candidate, std::vector<std::string> command, Duration patience);
  const Address& address() const { return address_; }
  // The end of what it has printed.
  std::string LastWords() const;

 private:
  // The socket stays bound, which keeps the port from others but lets the server listen on it.
  uint16_t ReservePort();

  std::string folder_;
  internal::Descriptor output_;
  std::vector<internal::Descriptor> reservations_;
  Address address_;
  std::optional<Supervisor> supervisor_;
};

}  // namespace trpc::ctl
