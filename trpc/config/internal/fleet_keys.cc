#include "trpc/config/internal/fleet_keys.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/ssl_keys.h"
#include "trpc/naming/internal/etcd_session.h"
#include "trpc/naming/resolver.h"

namespace trpc::internal {
namespace {

std::string WithoutBlanks(const std::string& target) {
  std::vector<std::string> endpoints = absl::StrSplit(target, ',', absl::SkipWhitespace());
  for (std::string& endpoint : endpoints) absl::StripAsciiWhitespace(&endpoint);
  return absl::StrJoin(endpoints, ",");
}

void AddPositiveTime(Keys& keys, std::string_view name, std::chrono::milliseconds& time, std::string_view help) {
  keys.Add(name, time, help).Check([&time] { return time.count() > 0 ? Status() : Invalid("must be at least 1"); });
}

bool UsesEtcd(const Config& config) {
  const auto selects_it = [](const ClientConfig& client) { return Fold(client.selector_name) == "etcd"; };
  return Fold(config.server.registry_name) == "etcd" || std::ranges::any_of(config.clients, selects_it);
}

void DeclareEtcd(Keys& keys, Config& config) {
  EtcdConfig& etcd = config.etcd;
  keys.AddSection("ssl", [&etcd](Keys& ssl) { DeclareClientSsl(ssl, etcd.ssl); });
  keys.Add("endpoints", etcd.endpoints, "The members' `host:port`, with commas. Required for `etcd` to be named.")
      .Check(
          [&] { return etcd.endpoints.empty() && !UsesEtcd(config) ? Status() : ParseEtcdEndpoints(etcd).status(); });
  keys.Add("prefix", etcd.prefix, "An instance's key is `<prefix><name>/<address>`.");
  keys.Add("ttl", etcd.ttl, "Of an instance's lease. Rounded up to seconds.").Check([&etcd] {
    const bool fits = etcd.ttl >= std::chrono::seconds(1) && etcd.ttl <= std::chrono::hours(24);
    return fits ? Status() : Invalid("is in milliseconds, from 1000 to 86400000");
  });
  AddPositiveTime(keys, "timeout", etcd.timeout, "Of one request to one member.");
  keys.Add("weight", etcd.weight, Range{0, Endpoint::kMaxWeight},
           "This process's share of calls. With 0 it gets none.");
  const auto has_password = [&etcd] { return !etcd.password.empty() || !etcd.password_file.empty(); };
  keys.Add("username", etcd.username, "For password authentication.").Check([&etcd, has_password] {
    if (etcd.username.empty() != has_password()) return Status();
    return Invalid(has_password() ? "is missing, though a password is given" : "needs a password or a password_file");
  });
  keys.Add("password", etcd.password, "See `username`.").Secret();
  keys.Add("password_file", etcd.password_file, "In place of `password`. Read at each login.").Check([&etcd] {
    if (etcd.password.empty() || etcd.password_file.empty()) return ReadEtcdPassword(etcd).status();
    return Invalid("is given beside password; keep one");
  });
}

}  // namespace

void DeclareEndpoints(Keys& keys, ClientConfig& client, const Plugins& plugins) {
  keys.Add("target", client.target,
           "Required. `host:port`, `[IPv6]:port` or `unix:PATH`, or several with commas. Each may end in a weight, as "
           "in `host:80(3)`. For `etcd`, the name that the servers register.")
      .OnRead([&client] {
        client.target = WithoutBlanks(client.target);
        return Status();
      })
      .Check([&client, &plugins] {
        const std::shared_ptr<const Resolver> resolver = plugins.FindResolver(client.selector_name);
        return resolver != nullptr ? resolver->CheckTarget(client.target) : Status();
      });
  keys.AddChoice("selector_name", client.selector_name, plugins.resolver_names(),
                 "How `target` becomes endpoints, or one that the application registers. See [Fleets](fleet.md).")
      .Lacks({"polaris"});
  using enum LoadBalance;
  keys.AddChoice("load_balance_name", client.load_balance,
                 {{"p2c", kTwoChoices},
                  {"round_robin", kRoundRobin},
                  {"weighted_round_robin", kWeightedRoundRobin},
                  {"consistent_hash", kConsistentHash},
                  {"trpc_polling_load_balance", kRoundRobin},
                  {"swround_robin", kWeightedRoundRobin},
                  {"trpc_swround_robin_loadbalance", kWeightedRoundRobin},
                  {"modulo_hash", kConsistentHash}},
                 "How a call without a routing key gets its endpoint. The last four are tRPC-Cpp's names.");
}

void DeclareConnections(Keys& keys, ClientConfig& client) {
  keys.AddChoice("conn_type", client.conn_type, {{"long", ConnType::kLong}, {"short", ConnType::kShort}},
                 "Whether connections stay open, or each call has one of its own.");
  keys.Add("is_conn_complex", client.is_conn_complex,
           "Whether calls share a connection, where the protocol can. If not, they take turns in a pool.");
  keys.Add("max_conn_num", client.max_conn_num, Range{1, 65'535},
           "The most pooled or short connections to one endpoint from one poller. Further calls wait.");
}

void DeclareRetries(Keys& keys, ClientConfig& client) {
  keys.Add("idempotent_methods", client.idempotent_methods,
           "Methods that may safely run twice, beside those that the .proto file marks. Each is `Method` or "
           "`/package.Service/Method`. `\"*\"` is all.");
  keys.Add("max_attempts", client.max_attempts, Range{1, 10},
           "The most times a call is tried, leaving aside endpoints that are unreachable or stopping.");
  keys.Add("backup_request_delay", client.backup_request_delay,
           "An idempotent call with no reply after this long is sent once more. 0 is never.");
}

void DeclareRetryLimit(Keys& keys, RetryLimit& limit) {
  keys.AddSection("retry_hedging_limit", [&limit](Keys& budget) {
    constexpr Range kTokens{1, 1'000'000'000};
    budget.Add("max_tokens", limit.max_tokens, kTokens, "The retry budget of one poller. An answer earns one token.");
    budget.Add("token_ratio", limit.token_ratio, kTokens, "The tokens that a retry or a backup request costs.")
        .Check([&limit] {
          if (limit.token_ratio <= limit.max_tokens) return Status();
          return Invalid(fmt::format("is more than max_tokens, {}, so nothing could be retried", limit.max_tokens));
        });
  });
}

void DeclareRegistry(Keys& keys, ServerConfig& server, const Plugins& plugins) {
  keys.Add("registry_name", server.registry_name, "The registry in which services are announced while they listen.")
      .Automatic("none")
      .Check([&server, &plugins] {
        const std::string& name = server.registry_name;
        if (name.empty() || plugins.FindRegistry(name) != nullptr) return Status();
        const std::vector<std::string> known = plugins.registry_names();
        return Unsupported(fmt::format("the registry {}; {}", Quote(name), Suggest(name, known)));
      });
  keys.Add("withdraw_wait_time", server.withdraw_wait_time,
           "How long a stop goes on serving after it has withdrawn from the registry, for clients to notice.");
  keys.Ignore({"enable_self_register"});
}

void DeclareNamingPlugins(Keys& keys, Config& config) {
  keys.AddSection("selector", [&config](Keys& selectors) {
    selectors.AllowOthers();
    selectors.AddSection("domain", [&config](Keys& domain) {
      domain.Add("exclude_ipv6", config.exclude_ipv6, "Whether clients leave out the IPv6 addresses of host names.");
      AddPositiveTime(domain, "refresh_interval", config.domain_refresh_interval, "How often names are looked up.");
    });
  });
  keys.AddSection("registry", [&config](Keys& registries) {
    registries.AllowOthers();
    registries.AddSection("etcd", [&config](Keys& etcd) { DeclareEtcd(etcd, config); });
  });
}

}  // namespace trpc::internal
