#pragma once

#include <array>
#include <memory>
#include <string>

#include "trpc/codec/codec.h"
#include "trpc/ctl/flags.h"
#include "trpc/runtime/net/tls.h"

namespace trpc::ctl {

inline constexpr std::array kAddressFlags = {
    Flag{"target", "ADDRESS", "", "host:port, [ipv6]:port or unix:PATH"},
};

inline constexpr std::array kWireFlags = {
    Flag{"protocol", "NAME", "trpc", "trpc, grpc, http, tlv or ltv_little_endian"},
    Flag{"timeout", "TIME", "5s", "the limit for each call, and for connecting"},
    Flag{"metadata", "KEY=VALUE", "", "sent with each call; may be repeated"},
    Flag{"content-type", "TYPE", "protobuf", "how messages travel: protobuf or json"},
    Flag{"compression", "NAME", "none", "none, gzip, zlib, snappy or lz4"},
    Flag{"tls", "", "", "use TLS, trusting the system's authorities; each flag below implies it"},
    Flag{"ca-cert", "FILE", "", "trust these authorities instead"},
    Flag{"cert", "FILE", "", "a certificate to show the server"},
    Flag{"key", "FILE", "", "that certificate's key"},
    Flag{"sni", "NAME", "", "the name to ask for and verify, in place of the target's host"},
    Flag{"insecure", "", "", "accept any certificate"},
};

// A server, and how to speak to it.
struct Target {
  // Empty if none was given.
  std::string address{};
  std::string protocol_name{};
  std::shared_ptr<const Protocol> protocol{};
  Duration timeout{};
  Metadata metadata{};
  BodyFormat format{};
  TlsOptions tls{};
};

// Faults become complaints in `flags`.
Target ReadTarget(Flags& flags);

}  // namespace trpc::ctl
