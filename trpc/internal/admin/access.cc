#include "trpc/internal/admin/access.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "trpc/config/internal/messages.h"

namespace trpc::internal {
namespace {

Status Denied(std::string cause) { return {StatusCode::kPermissionDenied, std::move(cause)}; }

std::string NameIn(std::string_view host) {
  if (host.starts_with('[')) return std::string(host.substr(1, host.find(']') - 1));
  std::string name = Fold(host.substr(0, host.find(':')));
  if (name.ends_with('.')) name.pop_back();
  return name;
}

// Only HTTP/1.0 has no Host, and no browser speaks that.
bool IsOwnName(const AdminConfig& config, const std::string& name) {
  return name.empty() || name == "localhost" || Address::FromIp(name, 0).ok() ||
         std::ranges::count(config.hosts, name, NameIn) > 0;
}

bool IsFromAnotherSite(const Metadata& headers, std::string_view host) {
  const std::string_view site = headers.Find("sec-fetch-site").value_or("none");
  if (site != "none" && site != "same-origin") return true;
  // Either scheme, since a proxy in front may end TLS.
  const std::optional<std::string_view> origin = headers.Find("origin");
  return origin && Fold(*origin) != "http://" + Fold(host) && Fold(*origin) != "https://" + Fold(host);
}

bool IsLoopback(const Address& peer) {
  const std::string text = peer.ToString();
  return text.starts_with("127.") || text.starts_with("[::1]") || text.starts_with("[::ffff:127.");
}

}  // namespace

Status CheckAccess(const AdminConfig& config, const Visitor& visitor, Exposure exposure,
                   absl::FunctionRef<Status()> check_token) {
  const std::string_view host = visitor.headers.Find("host").value_or("");
  if (exposure != Exposure::kPage && IsFromAnotherSite(visitor.headers, host)) {
    return Denied("the admin port answers no other site's page");
  }
  // A browser that asks for another site's name refuses this server's certificate, and that site has no token.
  const std::string name = NameIn(host);
  if (!IsOwnName(config, name) && !config.ssl.enabled() && !(HasToken(config) && check_token().ok())) {
    return Denied(fmt::format("the admin port is not known as {}; list that under server.admin_hosts", Quote(name)));
  }
  if (exposure == Exposure::kPage || exposure == Exposure::kProbe) return {};
  if (HasToken(config)) return check_token();
  if (exposure == Exposure::kMetrics || IsLoopback(visitor.peer) || visitor.has_certificate) return {};
  return Denied("from another host this needs server.admin_token, or server.admin_ssl with mutual_auth");
}

}  // namespace trpc::internal
