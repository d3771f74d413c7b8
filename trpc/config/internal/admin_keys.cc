#include "trpc/config/internal/admin_keys.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/ssl_keys.h"
#include "trpc/filters/bearer_token.h"
#include "trpc/runtime/net/address.h"

namespace trpc::internal {
namespace {

std::string PrintPort(std::optional<uint16_t> port) {
  if (!port) return "0";
  return *port == 0 ? "any" : std::to_string(*port);
}

// In a file 0 means none, as the files of tRPC-Cpp's users expect.
Status ParsePort(const std::string& text, std::optional<uint16_t>& port) {
  if (Fold(text) == "any") {
    port = 0;
    return {};
  }
  const Result<uint16_t> number = Scalar<uint16_t>::Parse(text.empty() ? "0" : text);
  if (!number.ok()) return Invalid(fmt::format(R"({} is not a port up to 65535, 0 for none, or "any")", Quote(text)));
  port = *number == 0 ? std::nullopt : std::optional(*number);
  return {};
}

Status CheckHosts(const std::vector<std::string>& hosts) {
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_'; };
  for (const std::string& host : hosts) {
    if (host.empty() || !std::ranges::all_of(host, fits)) {
      return Invalid(Quote(host) + " is not a host name; write it with no scheme, port or wildcard");
    }
  }
  return {};
}

// One that is given empty, as by a variable that nobody filled, must not quietly leave the port open.
Key& AddCredential(Keys& keys, std::string_view name, std::string& field, std::string_view help) {
  auto& given = keys.Local(field.empty() ? std::nullopt : std::optional(field));
  return keys.Add(name, given, help).OnRead([&given, &field] {
    field = given.value_or("");
    return given && field.empty() ? Invalid("is empty; leave the key out for no token") : Status();
  });
}

}  // namespace

void DeclareAdmin(Keys& keys, Config& config) {
  AdminConfig& admin = config.server.admin;
  const auto off = [&admin] { return !admin.port; };
  const auto check_tokens = [&config, &admin](const BearerTokenOptions& options) {
    if (!admin.port || (options.token.empty() && options.token_file.empty())) return Status();
    return BearerTokenFactory(options).MakeServerFilter(config).status();
  };
  auto& port = keys.Local(PrintPort(admin.port));
  keys.Add("admin_port", port, "The port of the [admin page](admin.md). 0 is none, and `any` takes a free one.")
      .OnRead([&] { return ParsePort(port, admin.port); });
  keys.Add("admin_ip", admin.ip, "Its address. `0.0.0.0` or `::` lets other hosts reach it.")
      .IgnoredIf(off)
      .Check([&admin] { return admin.port ? Address::FromIp(admin.ip, 0).status() : Status(); });
  keys.Add("admin_hosts", admin.hosts, "The names by which it may be asked for, besides addresses and `localhost`.")
      .IgnoredIf(off)
      .Check([&admin] { return CheckHosts(admin.hosts); });
  AddCredential(keys, "admin_token", admin.token,
                "A bearer token that it then needs for all but `/healthz` and `/readyz`.")
      .IgnoredIf(off)
      .Secret()
      .Check([&admin, check_tokens] { return check_tokens({.token = admin.token}); });
  AddCredential(keys, "admin_token_file", admin.token_file, "A file of such tokens, one on each line.")
      .IgnoredIf(off)
      .Check([&admin, check_tokens] { return check_tokens({.token_file = admin.token_file}); });
  keys.Add("admin_idle_time", admin.idle_time, "A connection to it that is idle for this long is closed. 0 is never.")
      .IgnoredIf(off);
  keys.Add("admin_stuck_time", admin.stuck_time,
           "`/healthz` fails once every worker of a thread model has been in one task for this long. 0 is never.")
      .IgnoredIf(off);
  keys.AddSection("admin_ssl", [&admin](Keys& ssl) { DeclareServerSsl(ssl, admin.ssl); }).IgnoredIf(off);
}

}  // namespace trpc::internal
