#pragma once

// The views that show things as they are now, and keep nothing.

#include "trpc/internal/admin/subject.h"
#include "trpc/internal/page/json.h"

namespace trpc::internal {

// Each server's totals, and its busiest connections.
Json ConnectionsView(const Subject& subject);
Json BackendsView(const App& app);
Json RecentCallsView(const App& app);
// The declared keys only: what the application's own sections hold may be secret.
Result<Json> ConfigView(const Config& config);

Json LogView(const Logger& logger);
// From such a view, of which only "level" is needed.
Status SetLogLevel(const Logger& logger, std::string_view json, const Address& asker);

}  // namespace trpc::internal
