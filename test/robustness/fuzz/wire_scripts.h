#pragma once

// The real ends of the wire targets' conversations.

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/service.h"
#include "trpc/stub.h"

namespace trpc::test {

// What a client does. Any outcome will do, so long as there is one.
using Script = std::function<void(const Stub&)>;

std::vector<Script> ScriptsFor(std::string_view protocol);
// What answers those scripts.
std::vector<std::shared_ptr<Service>> ServicesFor(std::string_view protocol);
// One for each of the admin port's routes but the profiler's.
std::vector<std::string> AdminRequests(std::string_view token);

}  // namespace trpc::test
