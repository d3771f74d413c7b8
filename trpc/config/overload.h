#pragma once

// `plugins.overload_control`: the limits that the filters "concurrency_limiter" and "flow_control" enforce.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/config/scalar.h"

namespace trpc {

// Written as in "smooth(100)".
struct LimiterConfig {
  enum class Kind : uint8_t {
    kNone,
    // At most `limit` calls in each second of the clock.
    kSeconds,
    // At most `limit` calls in any span of one second.
    kSmooth,
    // At most `limit` calls at once.
    kConcurrency,
    // As many calls at once as end in good time, up to `limit`.
    kAdaptive,
  };

  Kind kind = Kind::kNone;
  uint32_t limit = 0;
};

template <>
struct Scalar<LimiterConfig> {
  static std::string Describe() { return "limiter"; }
  static Result<LimiterConfig> Parse(std::string_view text);
  static std::string Print(LimiterConfig value);
};

struct FlowControlConfig {
  struct MethodLimiter {
    // Such as "SayHello".
    std::string name{};
    LimiterConfig limiter{};
  };

  // The name of a `server.service` entry, or the proto's full name for a service.
  std::string service_name{};
  LimiterConfig service_limiter{};
  std::vector<MethodLimiter> func_limiter{};
};

struct OverloadConfig {
  // For all entries that name "concurrency_limiter" together.
  uint32_t max_concurrency = 60'000;
  std::vector<FlowControlConfig> flow_control{};
};

}  // namespace trpc
