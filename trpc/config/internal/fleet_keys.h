#pragma once

// The keys by which a client finds, chooses and retries its endpoints, and a server announces itself.

#include "trpc/config/config.h"
#include "trpc/config/keys.h"

namespace trpc::internal {

// Of `client.service[]`.
void DeclareEndpoints(Keys& keys, ClientConfig& client, const Plugins& plugins);
void DeclareConnections(Keys& keys, ClientConfig& client);
void DeclareRetries(Keys& keys, ClientConfig& client);
// Of its `filter_config`.
void DeclareRetryLimit(Keys& keys, RetryLimit& limit);
// Of `server`.
void DeclareRegistry(Keys& keys, ServerConfig& server, const Plugins& plugins);
// Of `plugins`.
void DeclareNamingPlugins(Keys& keys, Config& config);

}  // namespace trpc::internal
