#include "trpc/naming/host_resolvers.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>

#include "trpc/app.h"
#include "trpc/config/internal/messages.h"
#include "trpc/naming/internal/host_list.h"

namespace trpc {
namespace {

using internal::Host;
using internal::Invalid;
using internal::Quote;
using Lookup = DirectResolver::Lookup;

// One item of a target.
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
  if (!host.name.starts_with("unix:") && std::ranges::any_of(host.name, stray)) {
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

Result<std::vector<Host>> LookUpTarget(const ResolveRequest& request, const Lookup& lookup) {
  Result<std::vector<Host>> hosts = ParseHosts(request.client.target);
  if (!hosts.ok()) return hosts;
  for (Host& host : *hosts) {
    Result<std::vector<Address>> found = internal::LookUpHost(host.name, lookup, request.app.config().exclude_ipv6);
    if (!found.ok()) return std::move(found).status();
    host.addresses = *std::move(found);
  }
  return hosts;
}

}  // namespace

Status DirectResolver::CheckTarget(std::string_view target) const { return ParseHosts(target).status(); }

Result<std::unique_ptr<Subscription>> DirectResolver::Watch(ResolveRequest request) const {
  const Result<std::vector<Host>> hosts = LookUpTarget(request, lookup_);
  if (!hosts.ok()) return hosts.status();
  request.update(internal::EndpointsOf(*hosts));
  return std::unique_ptr<Subscription>();
}

Result<std::unique_ptr<Subscription>> DomainResolver::Watch(ResolveRequest request) const {
  Result<std::vector<Host>> hosts = LookUpTarget(request, lookup());
  if (!hosts.ok()) return hosts.status();
  return std::unique_ptr<Subscription>(std::make_unique<internal::HostList>(request, lookup(), *std::move(hosts)));
}

}  // namespace trpc
