#pragma once

#include <sys/socket.h>

#include <string>
#include <string_view>

#include "trpc/runtime/result.h"

namespace trpc {

// The first address of a network interface such as "eth0", as text. `family` is AF_INET or AF_INET6.
Result<std::string> InterfaceIp(std::string_view name, sa_family_t family);

}  // namespace trpc
