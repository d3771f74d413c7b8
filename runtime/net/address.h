#pragma once

#include <absl/container/inlined_vector.h>
#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/runtime/result.h"

namespace trpc {

// Where a socket listens or connects: IPv4, IPv6 or a Unix path.
class Address {
 public:
  Address() = default;
  Address(const sockaddr* address, socklen_t size)
      : bytes_(reinterpret_cast<const char*>(address), reinterpret_cast<const char*>(address) + size) {}

  // `ip` is a literal of either family, without brackets.
  static Result<Address> FromIp(std::string_view ip, uint16_t port);
  static Result<Address> FromUnixPath(std::string_view path);
  // "1.2.3.4:80", "[::1]:80", "name:80" or "unix:PATH". Blocks the thread while it looks a name up.
  static Result<std::vector<Address>> Resolve(std::string_view target);
  // Whether Resolve understands `target`. Looks nothing up.
  static Status CheckTarget(std::string_view target);

  // AF_UNSPEC for a default address.
  sa_family_t family() const;
  // 0 for a Unix path.
  uint16_t port() const;
  // Empty for an IP address.
  std::string unix_path() const;
  // In the form that Resolve reads.
  std::string ToString() const;

  // For system calls, which do not need it aligned.
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(bytes_.data()); }
  socklen_t size() const { return static_cast<socklen_t>(bytes_.size()); }

  friend bool operator==(const Address&, const Address&) = default;

 private:
  // Every connection has one, so an IPv4 address takes no more memory than this.
  absl::InlinedVector<char, sizeof(sockaddr)> bytes_;
};

}  // namespace trpc
