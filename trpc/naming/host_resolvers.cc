#include "trpc/naming/host_resolvers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <thread>

#include "trpc/app.h"
#include "trpc/config/internal/messages.h"
#include "trpc/naming/internal/rest.h"

namespace trpc {
namespace {

using internal::Invalid;
using internal::Quote;
using Lookup = DirectResolver::Lookup;

// One item of a target.
struct Host {
  bool is_path() const { return name.starts_with("unix:"); }

  std::string name;
  uint32_t weight = 1;
  std::vector<Address> addresses{};
  bool failing = false;
};

Result<Host> ParseHost(std::string text) {
  absl::StripAsciiWhitespace(&text);
  Host host{.name = text};
  if (const size_t open = text.rfind('('); open != std::string::npos && text.ends_with(')')) {
    if (!absl::SimpleAtoi(text.substr(open + 1, text.size() - open - 2), &host.weight) || host.weight == 0 ||
        host.weight > Endpoint::kMaxWeight) {
      return Invalid(fmt::format("{} needs a weight from 1 to {}", Quote(text), Endpoint::kMaxWeight));
    }
    host.name.resize(open);
    absl::StripAsciiWhitespace(&host.name);
  }
  const auto stray = [](char c) { return !absl::ascii_isgraph(c) || c == '/' || c == ';'; };
  if (!host.is_path() && std::ranges::any_of(host.name, stray)) {
    return Invalid(fmt::format("{} is not host:port or unix:PATH; put commas between endpoints", Quote(text)));
  }
  if (Status status = Address::CheckTarget(host.name); !status.ok()) return status;
  return host;
}

Result<std::vector<Host>> ParseHosts(std::string_view target) {
  if (target.empty()) return Invalid("is missing or empty; write host:port");
  std::vector<Host> hosts;
  const std::vector<std::string> items = absl::StrSplit(std::string(target), ',');
  for (const std::string& item : items) {
    Result<Host> host = ParseHost(item);
    if (!host.ok()) return host.status();
    hosts.push_back(*std::move(host));
  }
  return hosts;
}

// Leaves the addresses as they were if it fails.
Status LookUp(Host& host, const Lookup& lookup, bool exclude_ipv6) {
  Result<std::vector<Address>> found = lookup(host.name);
  if (!found.ok()) return found.status();
  // An IPv6 address that is written out is wanted.
  const bool only_ipv4 = exclude_ipv6 && !host.name.starts_with('[');
  if (only_ipv4) std::erase_if(*found, [](const Address& address) { return address.family() == AF_INET6; });
  if (found->empty()) {
    return {StatusCode::kNotFound, fmt::format("\"{}\" has no {}address", host.name, only_ipv4 ? "IPv4 " : "")};
  }
  host.addresses = *std::move(found);
  return {};
}

std::vector<Endpoint> EndpointsOf(const std::vector<Host>& hosts) {
  std::vector<Endpoint> endpoints;
  for (const Host& host : hosts) {
    for (const Address& address : host.addresses) {
      endpoints.push_back({.address = address, .weight = host.weight, .authority = host.is_path() ? "" : host.name});
    }
  }
  return endpoints;
}

// Gives the client its first list.
Result<std::vector<Host>> ResolveFirst(const ResolveRequest& request, const Lookup& lookup) {
  Result<std::vector<Host>> hosts = ParseHosts(request.client.target);
  if (!hosts.ok()) return hosts;
  for (Host& host : *hosts) {
    if (Status status = LookUp(host, lookup, request.app.config().exclude_ipv6); !status.ok()) return status;
  }
  request.update(EndpointsOf(*hosts));
  return hosts;
}

// The thread owns all that it uses.
class Refresher final : public Subscription {
 public:
  Refresher(ResolveRequest request, Lookup lookup, std::vector<Host> hosts)
      : thread_([looking = looking_, update = std::move(request.update), closed = std::move(request.closed),
                 lookup = std::move(lookup), hosts = std::move(hosts), logger = request.app.logger(),
                 interval = request.app.config().domain_refresh_interval,
                 exclude_ipv6 = request.app.config().exclude_ipv6]() mutable {
          while (internal::Rest(closed, interval)) {
            for (Host& host : hosts) {
              if (looking->exchange(true)) return;
              const Status status = LookUp(host, lookup, exclude_ipv6);
              if (!looking->exchange(false)) return;
              if (!status.ok() && !host.failing) {
                logger.Warning("keeping the last addresses of {}: {}", host.name, status.message());
              }
              host.failing = !status.ok();
            }
            update(EndpointsOf(hosts));
          }
        }) {}
  Refresher(const Refresher&) = delete;
  Refresher& operator=(const Refresher&) = delete;

  // Nothing interrupts getaddrinfo, which can outlast the time for a stop. A thread that is in it is left to end alone.
  ~Refresher() override {
    bool looking = looking_->load();
    while (!looking_->compare_exchange_weak(looking, !looking)) {
    }
    looking ? thread_.detach() : thread_.join();
  }

 private:
  // Whether the thread is in a lookup. The destructor flips it, which tells the thread to end.
  const std::shared_ptr<std::atomic<bool>> looking_ = std::make_shared<std::atomic<bool>>(false);
  std::thread thread_;
};

}  // namespace

Status DirectResolver::CheckTarget(std::string_view target) const { return ParseHosts(target).status(); }

Result<std::unique_ptr<Subscription>> DirectResolver::Watch(ResolveRequest request) const {
  if (const Result<std::vector<Host>> hosts = ResolveFirst(request, lookup_); !hosts.ok()) return hosts.status();
  return std::unique_ptr<Subscription>();
}

Result<std::unique_ptr<Subscription>> DomainResolver::Watch(ResolveRequest request) const {
  Result<std::vector<Host>> hosts = ResolveFirst(request, lookup());
  if (!hosts.ok()) return hosts.status();
  return std::unique_ptr<Subscription>(std::make_unique<Refresher>(std::move(request), lookup(), *std::move(hosts)));
}

}  // namespace trpc
