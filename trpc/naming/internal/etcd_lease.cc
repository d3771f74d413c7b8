#include "trpc/naming/internal/etcd_lease.h"

#include <algorithm>
#include <string>
#include <thread>
#include <utility>

#include "trpc/naming/internal/etcd_entry.h"
#include "trpc/naming/internal/etcd_session.h"
#include "trpc/naming/internal/rest.h"

namespace trpc::internal {
namespace {

class LeasedKey final : public Registration {
 public:
  LeasedKey(std::shared_ptr<EtcdSession> session, const ServiceInstance& instance)
      : session_(std::move(session)),
        key_(session_->FolderOf(instance.name) + instance.address.ToString()),
        value_(EtcdEntry{instance.address.ToString(), instance.protocol, session_->config().weight}.ToJson()) {}

  Status Start() {
    Status status = session_->TryPatiently([this](const EtcdMember& member) { return Refresh(member, {}); });
    if (status.ok()) renewer_ = std::jthread([this](const std::stop_token& stop) { Renew(stop); });
    return status;
  }

  // Revoking, unlike deleting, leaves the key alone if a successor at the same address has put it under its own lease.
  // It also makes etcd refuse a put of ours that is still on its way.
  Status Withdraw(TimePoint deadline) override {
    renewer_ = {};
    if (lease_.id == 0) return {};
    const CallOptions options{.deadline = deadline};
    return session_->TryEach(options, [&](const EtcdMember& member) { return member.Revoke(lease_.id, options); });
  }

 private:
  void Renew(const std::stop_token& stop) {
    session_->Repeat("renew " + key_, stop, [&](auto /*works*/) {
      const Duration period = Duration(lease_.ttl) / 3;
      if (announced_ && !Rest(stop, refreshed_ + period - Clock::now())) return Status();
      // A silent member must leave time to ask another.
      const CallOptions options{.timeout = std::min<Duration>(session_->config().timeout, period),
                                .cancellation = stop};
      return session_->TryEach(options, [&](const EtcdMember& member) { return Refresh(member, options); });
    });
  }

  // Does whatever is missing.
  Status Refresh(const EtcdMember& member, const CallOptions& options) {
    const TimePoint asked = Clock::now();
    if (lease_.id != 0) {
      const Result<bool> alive = member.KeepAlive(lease_.id, options);
      if (!alive.ok()) return alive.status();
      if (!*alive) {
        session_->logger().Warning("the lease of {} is lost", key_);
        lease_.id = 0;
        announced_ = false;
      }
    }
    if (lease_.id == 0) {
      const auto ttl = std::chrono::ceil<std::chrono::seconds>(session_->config().ttl);
      const Result<EtcdLease> granted = member.Grant(ttl, options);
      if (!granted.ok()) return granted.status();
      lease_ = *granted;
    }
    if (!announced_) {
      if (Status status = member.Put(key_, value_, lease_.id, options); !status.ok()) return status;
      session_->logger().Info("registered {} in etcd", key_);
      announced_ = true;
    }
    refreshed_ = asked;
    return {};
  }

  const std::shared_ptr<EtcdSession> session_;
  const std::string key_;
  const std::string value_;
  // The renewer's, while it runs.
  EtcdLease lease_;
  bool announced_ = false;
  TimePoint refreshed_;
  std::jthread renewer_;
};

}  // namespace

Result<std::unique_ptr<Registration>> RegisterInEtcd(std::shared_ptr<EtcdSession> session,
                                                     const ServiceInstance& instance) {
  auto key = std::make_unique<LeasedKey>(std::move(session), instance);
  if (Status status = key->Start(); !status.ok()) return status;
  return std::unique_ptr<Registration>(std::move(key));
}

}  // namespace trpc::internal
