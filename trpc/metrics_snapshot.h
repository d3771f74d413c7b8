#pragma once

// What an App has counted, as plain values. Counts only grow, so a rate is the difference between two snapshots.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/status.h"
#include "trpc/runtime/trace_id.h"

namespace trpc {

// The label of whatever has no series of its own, such as a method that nobody has declared.
inline constexpr std::string_view kOtherLabel = "_OTHER";

enum class CallSide : uint8_t { kServer, kClient };
// "server" or "client".
std::string_view CallSideName(CallSide side);

// Why a server turned a connection or a call away before any handler ran.
enum class Refusal : uint8_t {
  kMaxConnections,
  kBadInput,
  kUnknownMethod,
  kUnauthorized,
  kRateLimited,
  kOverloaded,
  kExpired,
  kCancelled,
  kStopping,
  kOther,
};
inline constexpr size_t kRefusalCount = static_cast<size_t>(Refusal::kOther) + 1;
// Such as "max_connections".
std::string_view RefusalName(Refusal refusal);

inline constexpr size_t kStatusCodeCount = static_cast<size_t>(StatusCode::kUnauthenticated) + 1;

// Durations in buckets of four to each doubling, from a microsecond to over an hour.
struct LatencyDistribution {
  static constexpr size_t kBuckets = 128;
  // Where a bucket starts. It ends where the next one starts; the last has no end.
  static Duration BucketStart(size_t bucket);

  // The duration that `share` of the calls, such as 0.99, stayed under; right to within a bucket. Zero with no calls.
  Duration Percentile(double share) const;

  std::array<uint64_t, kBuckets> counts{};
};

struct MethodSnapshot {
  // Those that have ended, and those of them that failed.
  uint64_t calls() const;
  uint64_t errors() const { return calls() - by_code[0]; }
  // What has ended since an earlier snapshot of the same method.
  MethodSnapshot Since(const MethodSnapshot& earlier) const;

  // Such as "/helloworld.Greeter/SayHello", or kOtherLabel.
  std::string method{};
  uint64_t in_flight = 0;
  // Indexed by StatusCode.
  std::array<uint64_t, kStatusCodeCount> by_code{};
  double total_seconds = 0;
  LatencyDistribution latency{};
  // The same calls in the buckets of `histogram_module_cfg`, and in one more for the rest.
  std::vector<uint64_t> configured_buckets{};
};

// One `server.service` entry, or all the clients with one name and protocol.
struct ServiceSnapshot {
  CallSide side = CallSide::kServer;
  std::string name{};
  std::string protocol{};
  uint64_t open_connections = 0;
  uint64_t total_connections = 0;
  // Of the protocol, without TLS's own.
  uint64_t received_bytes = 0;
  uint64_t sent_bytes = 0;
  // Indexed by Refusal.
  std::array<uint64_t, kRefusalCount> refusals{};
  // A method keeps its place in later snapshots.
  std::vector<MethodSnapshot> methods{};
};

struct SpanCounts {
  uint64_t exported = 0;
  // Lost because the queue was full, and because the collector did not take them.
  uint64_t dropped = 0;
  uint64_t failed = 0;
};

struct MetricsSnapshot {
  TimePoint time{};
  // A service keeps its place in later snapshots.
  std::vector<ServiceSnapshot> services{};
  SpanCounts spans{};
};

// A call that failed or was slow. Its texts are valid UTF-8, but a peer may have chosen them.
struct RecentCall {
  CallSide side = CallSide::kServer;
  std::string service{};
  std::string method{};
  std::string peer{};
  std::chrono::system_clock::time_point end_time{};
  Duration duration{};
  bool slow = false;
  StatusCode code = StatusCode::kOk;
  int32_t app_code = 0;
  std::string message{};
  TraceId trace_id{};
  // Whether its span was recorded, so that the trace can be looked up.
  bool sampled = false;
};

}  // namespace trpc
