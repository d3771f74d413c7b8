#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "trpc/ctl/bench_histogram.h"
#include "trpc/ctl/bench_options.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/status.h"

namespace trpc::internal {

// What one thread of a run saw, or all of them.
struct BenchReport {
  struct ErrorCodes {
    StatusCode code = StatusCode::kUnknown;
    int32_t wire_code = 0;
    int32_t app_code = 0;
    friend auto operator<=>(const ErrorCodes&, const ErrorCodes&) = default;
  };
  struct Errors {
    uint64_t count = 0;
    std::string first_message{};
  };

  void AddErrors(const Status& status, uint64_t count);
  void Merge(const BenchReport& other);

  std::string ToTable(const BenchOptions& options) const;
  std::string ToJson(const BenchOptions& options) const;

  // Of the calls that succeeded.
  LatencyHistogram latencies{};
  uint64_t failed = 0;
  std::map<ErrorCodes, Errors> errors{};
  uint32_t connections_lost = 0;
  // Until calls stopped being started, or until the last success if that was later.
  Duration elapsed{};

 private:
  void AddErrors(ErrorCodes codes, std::string_view message, uint64_t count);
  double Throughput() const;
};

}  // namespace trpc::internal
