#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "trpc/ctl/load/histogram.h"
#include "trpc/runtime/status.h"

namespace trpc::ctl {

// Some of a run's calls.
struct Counts {
  uint64_t succeeded() const { return latencies.count(); }
  void Merge(const Counts& other) {
    latencies.Merge(other.latencies);
    failed += other.failed;
  }

  // Of those that succeeded.
  LatencyHistogram latencies{};
  uint64_t failed = 0;
};

// Failures by their codes. A server chooses its codes and messages, so both are bounded.
class ErrorTable {
 public:
  struct Codes {
    StatusCode code = StatusCode::kUnknown;
    int32_t wire_code = 0;
    int32_t app_code = 0;
    friend auto operator<=>(const Codes&, const Codes&) = default;
  };
  struct Row {
    uint64_t count = 0;
    std::string first_message{};
  };

  void Add(const Status& status, uint64_t count) {
    Add({status.code(), status.wire_code(), status.app_code()}, status.message(), count);
  }
  void Merge(const ErrorTable& other) {
    for (const auto& [codes, row] : other.rows_) Add(codes, row.first_message, row.count);
  }
  const std::map<Codes, Row>& rows() const { return rows_; }

 private:
  static constexpr size_t kMaxRows = 64;
  static constexpr size_t kMaxMessageSize = 200;

  void Add(Codes codes, std::string_view message, uint64_t count) {
    if (rows_.size() >= kMaxRows && !rows_.contains(codes)) codes = {.code = codes.code};
    Row& row = rows_[codes];
    if (row.count == 0) row.first_message = message.substr(0, kMaxMessageSize);
    row.count += count;
  }

  std::map<Codes, Row> rows_;
};

// What one thread of a run saw, or all of them.
struct Tally {
  // The same calls twice: by their kind, and by the interval of the run in which they ended.
  std::vector<Counts> kinds{};
  std::vector<Counts> intervals{};
  ErrorTable errors{};
  // Of streams.
  uint64_t messages_sent = 0;
  uint64_t messages_received = 0;
  uint32_t connections_lost = 0;
  // Until calls stopped being started, or until the last success if that was later.
  Duration elapsed{};

  // At a fixed rate: how late each call left through the generator's own fault, and how many waited for a connection
  // to have room.
  LatencyHistogram lateness{};
  uint64_t held_back = 0;
  // The share of its time that the busiest thread was not waiting.
  double busy = 0;
};

}  // namespace trpc::ctl
