#include "trpc/ctl/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "trpc/plugins.h"
#include "trpc/runtime/net/address.h"

namespace trpc::ctl {
namespace {

using namespace std::chrono_literals;

TlsOptions ReadTls(Flags& flags) {
  if (flags.Has("cert") != flags.Has("key")) flags.Complain(Invalid("--cert and --key go together"));
  constexpr std::array kImplying = {"tls", "ca-cert", "cert", "sni", "insecure"};
  return {.enable = std::ranges::any_of(kImplying, [&flags](const char* name) { return flags.Has(name); }),
          .cert_path = flags.Text("cert"),
          .private_key_path = flags.Text("key"),
          .ca_cert_path = flags.Text("ca-cert"),
          .reload_interval = 0ms,
          .sni_name = flags.Text("sni"),
          .insecure = flags.Has("insecure")};
}

BodyFormat ReadFormat(Flags& flags) {
  using enum Compression;
  constexpr std::array kCompressions = {kNone, kGzip, kZlib, kSnappy, kLz4Frame};
  const bool json = flags.Choice("content-type", {"protobuf", "json"}) == 1;
  return {.content_type = json ? ContentType::kJson : ContentType::kProtobuf,
          .compression = kCompressions[flags.Choice("compression", {"none", "gzip", "zlib", "snappy", "lz4"})]};
}

}  // namespace

Target ReadTarget(Flags& flags) {
  const Plugins plugins;
  std::vector<std::string> protocols = plugins.protocol_names();
  // It is only a way of listening.
  std::erase(protocols, "auto");
  Target target{.address = flags.Text("target"),
                .protocol_name = protocols[flags.Choice("protocol", protocols)],
                .timeout = flags.Time("timeout", 1ms, 1000h),
                .format = ReadFormat(flags),
                .tls = ReadTls(flags)};
  target.protocol = plugins.FindProtocol(target.protocol_name);
  if (flags.Has("target")) flags.Complain(Address::CheckTarget(target.address).WithContext("--target"));
  for (const std::string& entry : flags.All("metadata")) {
    const size_t split = entry.find('=');
    if (split == 0 || split == std::string::npos) {
      flags.Complain(Invalid(fmt::format("--metadata must be KEY=VALUE, not {}", Quote(entry))));
    } else {
      target.metadata.Add(entry.substr(0, split), entry.substr(split + 1));
    }
  }
  return target;
}

}  // namespace trpc::ctl
