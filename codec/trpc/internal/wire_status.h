#pragma once

#include <cstdint>
#include <string_view>

#include "trpc/runtime/status.h"

namespace trpc::internal {

// A Status as tRPC carries it.
struct WireStatus {
  // Keys of trans_info for what the frame's own fields cannot say, in decimal. They never reach or leave a Metadata.
  static constexpr std::string_view kCodeKey = "trpc-status-code";
  static constexpr std::string_view kFuncRetKey = "trpc-status-func-ret";
  static constexpr std::string_view kNotRunKey = "trpc-not-run";

  bool ok() const { return ret == 0 && func_ret == 0; }

  int32_t ret = 0;
  int32_t func_ret = 0;
  // The StatusCode where it is not the one that `ret` implies, otherwise 0.
  int32_t code = 0;
  // No `ret` proves this: other frameworks' proxies pass on a backend's "overloaded" after their own handler has run.
  bool not_run = false;
  std::string_view message{};
};

// The message is a view into `status`. With `needs_ret`, a failure has a `ret` even if it is the application's.
WireStatus ToWire(const Status& status, bool needs_ret = false);
Status FromWire(const WireStatus& wire);

}  // namespace trpc::internal
