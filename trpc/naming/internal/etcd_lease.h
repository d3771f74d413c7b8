#pragma once

#include <memory>

#include "trpc/naming/registry.h"

namespace trpc::internal {

class EtcdSession;

// Puts the instance's key under a lease, which a thread then renews, and replaces if it is lost.
Result<std::unique_ptr<Registration>> RegisterInEtcd(std::shared_ptr<EtcdSession> session,
                                                     const ServiceInstance& instance);

}  // namespace trpc::internal
