#include "trpc/naming/internal/host_list.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "trpc/app.h"
#include "trpc/config/internal/messages.h"

namespace trpc::internal {
namespace {

bool IsUnixPath(std::string_view name) { return name.starts_with("unix:"); }

// Whether looking it up asks no server, and always gives the same.
bool IsLiteral(std::string_view name) {
  const std::string_view ip =
      name.starts_with('[') ? name.substr(1, name.find(']') - 1) : name.substr(0, name.rfind(':'));
  return IsUnixPath(name) || Address::FromIp(ip, 0).ok();
}

}  // namespace

Result<std::vector<Address>> LookUpHost(const std::string& name, const DirectResolver::Lookup& lookup,
                                        bool exclude_ipv6) {
  Result<std::vector<Address>> found = lookup(name);
  if (!found.ok()) return found;
  // An IPv6 address that is written out is wanted.
  const bool only_ipv4 = exclude_ipv6 && !name.starts_with('[');
  if (only_ipv4) std::erase_if(*found, [](const Address& address) { return address.family() == AF_INET6; });
  if (!found->empty()) return found;
  return Status(StatusCode::kNotFound, fmt::format("{} has no {}address", Quote(name), only_ipv4 ? "IPv4 " : ""));
}

std::vector<Endpoint> EndpointsOf(std::span<const Host> hosts) {
  std::vector<Endpoint> endpoints;
  for (const Host& host : hosts) {
    const std::string authority = IsUnixPath(host.name) ? "" : host.name;
    for (const Address& address : host.addresses) endpoints.push_back({address, host.weight, authority});
  }
  return endpoints;
}

// The client is told under the lock, so that lists reach it in order. Only a literal is looked up under it, once the
// thread may be running.
class HostList::State {
 public:
  State(const ResolveRequest& request, DirectResolver::Lookup lookup)
      : update_(request.update),
        closed_(request.closed),
        lookup_(std::move(lookup)),
        logger_(request.app.logger()),
        interval_(request.app.config().domain_refresh_interval),
        exclude_ipv6_(request.app.config().exclude_ipv6) {}

  // Whether there is work for the thread.
  bool Replace(std::vector<Host> hosts, bool may_block) {
    const std::lock_guard lock(mutex_);
    absl::flat_hash_map<std::string, std::shared_ptr<Name>> names;
    for (const Host& host : hosts) {
      std::shared_ptr<Name>& name = names[host.name];
      if (name != nullptr) continue;
      const auto known = names_.find(host.name);
      name = known != names_.end() ? known->second : Admit(host, may_block);
    }
    names_ = std::move(names);
    hosts_ = std::move(hosts);
    std::erase_if(turns_, [](const Turn& turn) { return turn.name.expired(); });
    Publish();
    changed_.notify_one();
    return !turns_.empty();
  }

  void KeepLookingUp() {
    pthread_setname_np(pthread_self(), "trpc-lookup");
    std::unique_lock lock(mutex_);
    while (!ended_ && !closed_.stop_requested()) {
      if (const TimePoint due = NextDue(); !HasPassed(due)) {
        changed_.wait_until(lock, closed_, due, [&] { return ended_ || NextDue() < due; });
        continue;
      }
      const std::weak_ptr<Name> wanted = turns_.front().name;
      turns_.pop_front();
      const std::string text = wanted.lock()->text;
      looking_ = true;
      lock.unlock();
      Result<std::vector<Address>> found = LookUpHost(text, lookup_, exclude_ipv6_);
      lock.lock();
      looking_ = false;
      const std::shared_ptr<Name> name = wanted.lock();
      if (ended_ || name == nullptr) continue;
      turns_.push_back({After(interval_), name});
      if (Note(*name, std::move(found))) Publish();
    }
  }

  // Whether the thread is in a lookup, after which it will do nothing more.
  bool End() {
    const std::lock_guard lock(mutex_);
    ended_ = true;
    changed_.notify_one();
    return looking_;
  }

 private:
  struct Name {
    std::string text;
    std::vector<Address> addresses;
    bool failing = false;
  };
  struct Turn {
    TimePoint due;
    std::weak_ptr<Name> name;
  };

  TimePoint NextDue() const { return turns_.empty() ? kNever : turns_.front().due; }

  std::shared_ptr<Name> Admit(const Host& host, bool may_block) {
    auto name = std::make_shared<Name>(Name{host.name, host.addresses});
    const bool literal = IsLiteral(host.name);
    if (!literal && !may_block) {
      turns_.push_front({TimePoint(), name});
      return name;
    }
    if (host.addresses.empty()) Note(*name, LookUpHost(host.name, lookup_, exclude_ipv6_));
    if (!literal) turns_.push_back({After(interval_), name});
    return name;
  }

  // Whether its addresses have changed. Many servers give the same ones in another order each time.
  bool Note(Name& name, Result<std::vector<Address>> found) const {
    if (!std::exchange(name.failing, !found.ok()) && !found.ok()) {
      logger_.Warning("cannot look up {}, and will keep trying: {}", Quote(name.text), found.status().message());
    }
    if (!found.ok() || std::ranges::is_permutation(*found, name.addresses)) return false;
    name.addresses = *std::move(found);
    return true;
  }

  void Publish() {
    for (Host& host : hosts_) host.addresses = names_.at(host.name)->addresses;
    update_(EndpointsOf(hosts_));
  }

  const std::function<void(std::vector<Endpoint>)> update_;
  const std::stop_token closed_;
  const DirectResolver::Lookup lookup_;
  const Logger logger_;
  const Duration interval_;
  const bool exclude_ipv6_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Host> hosts_;
  absl::flat_hash_map<std::string, std::shared_ptr<Name>> names_;
  // Soonest first, and only of names that are in `names_`.
  std::deque<Turn> turns_;
  bool looking_ = false;
  bool ended_ = false;
};

HostList::HostList(const ResolveRequest& request, DirectResolver::Lookup lookup, std::vector<Host> hosts)
    : state_(std::make_shared<State>(request, std::move(lookup))) {
  if (state_->Replace(std::move(hosts), /*may_block=*/true)) thread_ = std::thread(&State::KeepLookingUp, state_);
}

HostList::~HostList() {
  const bool looking = state_->End();
  if (thread_.joinable()) looking ? thread_.detach() : thread_.join();
}

void HostList::Replace(std::vector<Host> hosts) {
  const bool has_names = state_->Replace(std::move(hosts), /*may_block=*/false);
  if (has_names && !thread_.joinable()) thread_ = std::thread(&State::KeepLookingUp, state_);
}

}  // namespace trpc::internal
