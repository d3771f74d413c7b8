#include "trpc/filter.h"

namespace trpc {

Result<std::shared_ptr<ServerFilter>> FilterFactory::MakeServerFilter(const Config& /*config*/) const {
  return Status(StatusCode::kInvalidArgument, "it is not a filter for servers");
}

Result<std::shared_ptr<ClientFilter>> FilterFactory::MakeClientFilter(const Config& /*config*/) const {
  return Status(StatusCode::kInvalidArgument, "it is not a filter for clients");
}

}  // namespace trpc
