#pragma once

#include <memory>

#include "trpc/app.h"
#include "trpc/ctl/target.h"

namespace trpc::ctl {

// The framework's own client of a target, for single calls.
struct Client {
  static Result<Client> Open(const Target& target);

  std::unique_ptr<App> app;
  Stub stub;
};

}  // namespace trpc::ctl
