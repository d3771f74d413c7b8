#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/service.h"

namespace trpc::internal {

// gRPC's server reflection under `name`, one of kReflectionServices. It lists those of `served` that have a descriptor,
// and describes whatever the program has generated code for.
std::shared_ptr<Service> NewReflectionService(std::string_view name, std::vector<std::string> served);

}  // namespace trpc::internal
