#pragma once

// From host names to a client's endpoints, for every resolver that has names to look up.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "trpc/naming/host_resolvers.h"

namespace trpc::internal {

struct Host {
  // As Address::Resolve reads it.
  std::string name{};
  uint32_t weight = 1;
  // Empty until a lookup has succeeded.
  std::vector<Address> addresses{};
};

// At least one address. May block its thread.
Result<std::vector<Address>> LookUpHost(const std::string& name, const DirectResolver::Lookup& lookup,
                                        bool exclude_ipv6);

std::vector<Endpoint> EndpointsOf(std::span<const Host> hosts);

// Keeps a client's endpoints in step with some hosts. A thread, started with the first name that is not an address,
// looks each one up again and again. A name that fails keeps its last addresses.
class HostList final : public Subscription {
 public:
  // Looks up, on the calling thread, the hosts that have no addresses yet, and gives the client its first list.
  HostList(const ResolveRequest& request, DirectResolver::Lookup lookup, std::vector<Host> hosts);
  HostList(const HostList&) = delete;
  HostList& operator=(const HostList&) = delete;
  // Waits for no lookup: nothing interrupts getaddrinfo, which can outlast the time for a stop.
  ~HostList() override;

  // Nor does this. A new name joins the client's list once it has been looked up. For one thread at a time.
  void Replace(std::vector<Host> hosts);

 private:
  class State;

  // Shared with the thread, which may outlive this object by the rest of a lookup.
  const std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace trpc::internal
