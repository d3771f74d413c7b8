#include "trpc/naming/etcd.h"

#include <fmt/core.h>

#include <utility>

#include "trpc/app.h"
#include "trpc/config/internal/messages.h"
#include "trpc/naming/internal/etcd_lease.h"
#include "trpc/naming/internal/etcd_session.h"
#include "trpc/naming/internal/etcd_watch.h"

namespace trpc {

Status EtcdNaming::CheckTarget(std::string_view target) const {
  if (target.empty()) return internal::Invalid("is missing or empty; write the name that the servers register");
  // With a slash, one name's keys would lie among another's.
  if (target.find_first_of("/:,") == std::string_view::npos) return {};
  return internal::Invalid(
      fmt::format("{} is not a name for etcd, which has no slash, colon or comma", internal::Quote(target)));
}

Result<std::unique_ptr<Registration>> EtcdNaming::Register(App& app, const ServiceInstance& instance) const {
  if (Status status = CheckTarget(instance.name); !status.ok()) return status;
  Result<std::shared_ptr<internal::EtcdSession>> session = SessionOf(app);
  if (!session.ok()) return session.status();
  return internal::RegisterInEtcd(*std::move(session), instance);
}

Result<std::unique_ptr<Subscription>> EtcdNaming::Watch(ResolveRequest request) const {
  Result<std::shared_ptr<internal::EtcdSession>> session = SessionOf(request.app);
  if (!session.ok()) return session.status();
  return internal::WatchInEtcd(*std::move(session), request, lookup_);
}

Result<std::shared_ptr<internal::EtcdSession>> EtcdNaming::SessionOf(const App& app) const {
  const std::lock_guard lock(mutex_);
  std::erase_if(sessions_, [](const auto& entry) { return entry.second.expired(); });
  if (std::shared_ptr<internal::EtcdSession> shared = sessions_[&app].lock()) return shared;
  Result<std::shared_ptr<internal::EtcdSession>> session = internal::EtcdSession::Start(app.config(), app.logger());
  if (session.ok()) sessions_[&app] = *session;
  return session;
}

}  // namespace trpc
