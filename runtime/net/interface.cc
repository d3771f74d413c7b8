#include "trpc/runtime/net/interface.h"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <memory>

#include "trpc/runtime/internal/last_error.h"

namespace trpc {

Result<std::string> InterfaceIp(std::string_view name, sa_family_t family) {
  ifaddrs* entry = nullptr;
  if (getifaddrs(&entry) != 0)
    return Status::FromErrno(StatusCode::kUnavailable, "list network interfaces", internal::LastError());
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(entry, freeifaddrs);
  const socklen_t size = family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
  for (; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_name != name || entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != family) continue;
    std::array<char, NI_MAXHOST> host{};
    if (getnameinfo(entry->ifa_addr, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      return std::string(host.data());
    }
  }
  return Status(StatusCode::kNotFound, fmt::format("this host has no network interface \"{}\" with an {} address", name,
                                                   family == AF_INET6 ? "IPv6" : "IPv4"));
}

}  // namespace trpc
