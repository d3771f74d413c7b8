#include "trpc/runtime/net/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

namespace trpc {
namespace {

constexpr std::string_view kUnixPrefix = "unix:";

// The system's functions would stop at one, and so take the text for its start.
bool HasNul(std::string_view text) { return text.find('\0') != std::string_view::npos; }

Status NulInAddress() { return {StatusCode::kInvalidArgument, "an address cannot hold a NUL character"}; }

struct HostPort {
  std::string_view host;
  uint16_t port = 0;
};

Result<HostPort> Split(std::string_view target) {
  const auto invalid = [target](std::string_view cause) {
    return Status(StatusCode::kInvalidArgument, fmt::format("\"{}\" {}", target, cause));
  };
  if (HasNul(target)) return NulInAddress();
  const size_t colon = target.rfind(':');
  if (colon == std::string_view::npos || target.ends_with(']')) return invalid("has no port; write host:port");
  HostPort parts{.host = target.substr(0, colon)};
  if (parts.host.starts_with('[') && parts.host.ends_with(']')) {
    parts.host = parts.host.substr(1, parts.host.size() - 2);
  } else if (parts.host.find(':') != std::string_view::npos) {
    return invalid("is ambiguous; write an IPv6 address as [address]:port");
  }
  if (parts.host.empty()) return invalid("has an empty host");
  const char* end = target.data() + target.size();
  const auto [stop, error] = std::from_chars(target.data() + colon + 1, end, parts.port);
  if (error != std::errc() || stop != end || parts.port == 0) return invalid("needs a port from 1 to 65535");
  return parts;
}

Result<std::vector<Address>> Lookup(const HostPort& parts, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const int error = getaddrinfo(std::string(parts.host).c_str(), std::to_string(parts.port).c_str(), &hints, &found);
  if (error != 0) {
    return Status(StatusCode::kUnavailable, fmt::format("resolve \"{}\": {}", parts.host, gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  std::vector<Address> addresses;
  for (; found != nullptr; found = found->ai_next) {
    Address address(found->ai_addr, found->ai_addrlen);
    if (std::ranges::find(addresses, address) == addresses.end()) addresses.push_back(std::move(address));
  }
  return addresses;
}

template <typename Native>
Native As(std::span<const char> bytes) {
  Native native{};
  std::memcpy(&native, bytes.data(), std::min(bytes.size(), sizeof native));
  return native;
}

}  // namespace

Result<Address> Address::FromIp(std::string_view ip, uint16_t port) {
  if (HasNul(ip)) return NulInAddress();
  // getaddrinfo would also take "127.1" and "8080" for IPv4 addresses.
  in_addr ipv4{};
  if (ip.find(':') != std::string_view::npos || inet_pton(AF_INET, std::string(ip).c_str(), &ipv4) == 1) {
    if (Result<std::vector<Address>> found = Lookup({ip, port}, AI_NUMERICHOST); found.ok()) return found->front();
  }
  return Status(StatusCode::kInvalidArgument, fmt::format("\"{}\" is not an IPv4 or IPv6 address", ip));
}

Result<Address> Address::FromUnixPath(std::string_view path) {
  if (HasNul(path)) return NulInAddress();
  sockaddr_un native{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.empty() || path.size() >= sizeof native.sun_path) {
    return Status(StatusCode::kInvalidArgument,
                  fmt::format("the socket path \"{}\" must have 1 to {} bytes", path, sizeof native.sun_path - 1));
  }
  path.copy(native.sun_path, path.size());
  return Address(reinterpret_cast<const sockaddr*>(&native), offsetof(sockaddr_un, sun_path) + path.size() + 1);
}

Result<std::vector<Address>> Address::Resolve(std::string_view target) {
  if (target.starts_with(kUnixPrefix)) {
    Result<Address> address = FromUnixPath(target.substr(kUnixPrefix.size()));
    if (!address.ok()) return address.status();
    return std::vector{*std::move(address)};
  }
  const Result<HostPort> parts = Split(target);
  if (!parts.ok()) return parts.status();
  return Lookup(*parts, 0);
}

Status Address::CheckTarget(std::string_view target) {
  return target.starts_with(kUnixPrefix) ? FromUnixPath(target.substr(kUnixPrefix.size())).status()
                                         : Split(target).status();
}

sa_family_t Address::family() const { return As<sockaddr>(bytes_).sa_family; }

uint16_t Address::port() const {
  if (family() == AF_INET) return ntohs(As<sockaddr_in>(bytes_).sin_port);
  return family() == AF_INET6 ? ntohs(As<sockaddr_in6>(bytes_).sin6_port) : 0;
}

std::string Address::unix_path() const {
  if (family() != AF_UNIX) return {};
  const auto native = As<sockaddr_un>(bytes_);
  return {native.sun_path, strnlen(native.sun_path, sizeof native.sun_path)};
}

std::string Address::ToString() const {
  if (family() == AF_UNIX) return std::string(kUnixPrefix) + unix_path();
  std::array<char, NI_MAXHOST> host{};
  const auto native = As<sockaddr_storage>(bytes_);
  getnameinfo(reinterpret_cast<const sockaddr*>(&native), size(), host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return family() == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port()) : fmt::format("{}:{}", host.data(), port());
}

}  // namespace trpc
