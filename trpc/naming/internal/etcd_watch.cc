// The list is read whole, and watched from the revision at which it was read. Whatever ends the watch, the list is read
// whole again: a watch is never resumed, so neither compaction nor a cluster restored from a backup can hide a change.

#include "trpc/naming/internal/etcd_watch.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "trpc/config/internal/messages.h"
#include "trpc/naming/internal/etcd_entry.h"
#include "trpc/naming/internal/etcd_session.h"
#include "trpc/naming/internal/host_list.h"

namespace trpc::internal {
namespace {

// A protocol's name, with the two for HTTP as one.
std::string WireOf(std::string_view protocol) { return Fold(protocol) == "trpc_over_http" ? "http" : Fold(protocol); }

class FolderWatch final : public Subscription {
 public:
  FolderWatch(std::shared_ptr<EtcdSession> session, const ResolveRequest& request)
      : session_(std::move(session)),
        folder_(session_->FolderOf(request.client.target)),
        protocol_(WireOf(request.client.protocol)),
        until_closed_{.cancellation = request.closed} {}

  Status Start(const ResolveRequest& request, DirectResolver::Lookup lookup) {
    if (Status status = session_->TryPatiently([this](const EtcdMember& member) { return List(member); });
        !status.ok()) {
      return status;
    }
    if (instances_.empty()) session_->logger().Warning("etcd has no instance under {} yet", folder_);
    hosts_.emplace(request, std::move(lookup), Hosts());
    thread_ = std::jthread([this] {
      session_->Repeat("watch " + folder_, until_closed_.cancellation, [this](auto works) {
        return session_->TryOnce(until_closed_, [&](const EtcdMember& member) { return Follow(member, works); });
      });
    });
    return {};
  }

 private:
  struct Instance {
    Host host{};
    // Set if it was missing from the last reading of the whole list.
    TimePoint kept_until = kNever;
  };

  // An etcd that has lost its data gets its instances back one by one. So those that are missing stay for as long as a
  // lease, or the first to return would get all the calls.
  Status List(const EtcdMember& member) {
    const Result<EtcdListing> listing = member.List(folder_, until_closed_);
    if (!listing.ok()) return listing.status();
    const TimePoint limit = After(session_->config().ttl);
    for (auto& [key, instance] : instances_) instance.kept_until = std::min(instance.kept_until, limit);
    Apply(listing->entries);
    revision_ = listing->revision;
    return {};
  }

  // Returns only with the reason why it cannot go on.
  Status Follow(const EtcdMember& member, absl::FunctionRef<void()> works) {
    if (Status status = revision_ == 0 ? List(member) : Status(); !status.ok()) return status;
    const auto stream = member.Watch(folder_, std::exchange(revision_, 0), until_closed_);
    const Duration period = Duration(session_->config().ttl) / 3;
    TimePoint probe_at = After(period);
    for (Buffer message;; message.Clear()) {
      Future<bool> read = stream.ReadAsync(message);
      while (HasPassed(probe_at) || !read.WaitUntil(probe_at)) {
        // A quiet watch looks the same as a member that has hung.
        if (Status status = member.Probe(folder_, until_closed_); !status.ok()) {
          stream.Cancel();
          read.Wait();
          return status;
        }
        works();
        Apply({});
        probe_at = After(period);
      }
      if (!std::move(read).Get()) {
        return stream.status().ok() ? Status(StatusCode::kUnavailable, "the watch ended") : stream.status();
      }
      const Result<std::vector<EtcdChange>> changes = EtcdMember::ReadChanges(message);
      if (!changes.ok()) return changes.status();
      Apply(*changes);
    }
  }

  void Apply(const std::vector<EtcdChange>& changes) {
    for (const EtcdChange& change : changes) {
      if (change.deleted) {
        instances_.erase(change.key);
      } else if (Status status = Put(change); !status.ok()) {
        instances_.erase(change.key);
        session_->logger().Warning("ignoring {} in etcd: {}", Quote(change.key), status.message());
      }
    }
    const size_t dropped = std::erase_if(instances_, [](const auto& one) { return HasPassed(one.second.kept_until); });
    if (hosts_ && (!changes.empty() || dropped > 0)) hosts_->Replace(Hosts());
  }

  Status Put(const EtcdChange& change) {
    const Result<EtcdEntry> entry = EtcdEntry::Parse(change.value);
    if (!entry.ok()) return entry.status();
    if (const std::string wire = WireOf(entry->protocol); !wire.empty() && wire != "auto" && wire != protocol_) {
      return Invalid(fmt::format("it speaks {}, and this client {}", Quote(entry->protocol), Quote(protocol_)));
    }
    if (Status status = Address::CheckTarget(entry->address); !status.ok()) return status;
    instances_[change.key] = {.host = {.name = entry->address, .weight = entry->weight}};
    return {};
  }

  std::vector<Host> Hosts() const {
    std::vector<Host> hosts;
    hosts.reserve(instances_.size());
    for (const auto& [key, instance] : instances_) hosts.push_back(instance.host);
    return hosts;
  }

  const std::shared_ptr<EtcdSession> session_;
  const std::string folder_;
  const std::string protocol_;
  const CallOptions until_closed_;
  // The thread's, once it runs.
  std::map<std::string, Instance> instances_;
  int64_t revision_ = 0;  // Of a list that has been read and not yet watched.
  std::optional<HostList> hosts_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<Subscription>> WatchInEtcd(std::shared_ptr<EtcdSession> session, const ResolveRequest& request,
                                                  DirectResolver::Lookup lookup) {
  auto watch = std::make_unique<FolderWatch>(std::move(session), request);
  if (Status status = watch->Start(request, std::move(lookup)); !status.ok()) return status;
  return std::unique_ptr<Subscription>(std::move(watch));
}

}  // namespace trpc::internal
