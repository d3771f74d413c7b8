#pragma once

// An instance's value in etcd, in the form of etcd's own `naming/endpoints` package:
//
//   {"Op":0,"Addr":"10.0.0.1:9000","Metadata":{"protocol":"trpc","weight":1}}

#include <cstdint>
#include <string>
#include <string_view>

#include "trpc/runtime/result.h"

namespace trpc::internal {

struct EtcdEntry {
  // Ignores what it does not know.
  static Result<EtcdEntry> Parse(std::string_view json);
  std::string ToJson() const;

  std::string address{};
  // Empty for any.
  std::string protocol{};
  uint32_t weight = 1;
};

}  // namespace trpc::internal
