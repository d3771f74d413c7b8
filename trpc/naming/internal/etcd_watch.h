#pragma once

#include <memory>

#include "trpc/naming/host_resolvers.h"
#include "trpc/naming/resolver.h"

namespace trpc::internal {

class EtcdSession;

// Gives the client the instances that are registered under its target, and then has a thread follow their changes.
Result<std::unique_ptr<Subscription>> WatchInEtcd(std::shared_ptr<EtcdSession> session, const ResolveRequest& request,
                                                  DirectResolver::Lookup lookup);

}  // namespace trpc::internal
