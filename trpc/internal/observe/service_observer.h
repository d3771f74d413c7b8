#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "trpc/config/observing.h"
#include "trpc/internal/observe/budget.h"
#include "trpc/internal/observe/latency_buckets.h"
#include "trpc/internal/observe/name_index.h"
#include "trpc/internal/observe/tally.h"
#include "trpc/metrics_snapshot.h"

namespace trpc::internal {

class RecentCallLog;
class ServiceObserver;
class Tracer;

// What an App's calls are measured by.
struct Instruments {
  ConfiguredBuckets buckets;
  Duration slow_time;
  RecentCallLog& recent;
  // Null if tracing is off.
  Tracer* tracer;
};

// The calls of one method of one service.
class MethodObserver {
 public:
  MethodObserver(ServiceObserver& service, const Instruments& instruments, std::string path);

  ServiceObserver& service() const { return service_; }
  const Instruments& instruments() const { return instruments_; }
  const std::string& path() const { return path_; }

  void CountStart(const ObservingThread& thread) { tally_.RowOf(thread).Add(kStarted); }
  void CountEnd(StatusCode code, Duration duration) {
    const auto nanos = static_cast<uint64_t>(std::max(duration, Duration()).count());
    const size_t fine = FineBucket(nanos);
    const Tally::Row row = tally_.RowOf();
    row.AddReal(kNanos, static_cast<double>(static_cast<int64_t>(nanos)));
    row.Add(kByCode + std::min(static_cast<size_t>(code), kStatusCodeCount - 1));
    row.Add(kFine + fine);
    row.Add(kConfigured + instruments_.buckets.Find(nanos, fine));
  }
  // Whether a slow or a failed call may join the recent ones. Each method has its own share, so that a flood of one
  // method's failures hides no other's.
  bool MayKeep(bool slow, TimePoint now) { return (slow ? slow_ : failed_).Take(now); }

  MethodSnapshot Snapshot() const;

 private:
  // The columns.
  static constexpr size_t kStarted = 0;
  static constexpr size_t kNanos = 1;  // A double: 100,000 open streams would fill 64 bits in two days.
  static constexpr size_t kByCode = 2;
  static constexpr size_t kFine = kByCode + kStatusCodeCount;
  static constexpr size_t kConfigured = kFine + LatencyDistribution::kBuckets;
  static constexpr uint32_t kKeptPerSecond = 10;

  const Instruments& instruments_;
  Tally tally_;
  ServiceObserver& service_;
  const std::string path_;
  Budget slow_{kKeptPerSecond};
  Budget failed_{kKeptPerSecond};
};

// Everything that is counted for one server, or for the clients of one name.
class ServiceObserver {
 public:
  ServiceObserver(const Instruments& instruments, const MetricsConfig& config, CallSide side, std::string name,
                  std::string protocol);

  CallSide side() const { return side_; }
  const std::string& name() const { return name_; }
  const std::string& protocol() const { return protocol_; }

  // For a method that the program serves.
  MethodObserver& Declare(std::string_view path);
  // For a path that a peer may have made up. It is other() unless the config or a linked .proto file has it.
  MethodObserver& Find(std::string_view path) {
    MethodObserver* known = looked_up_.Find(path);
    return known != nullptr ? *known : LookUp(path);
  }
  MethodObserver& other() { return other_; }

  void CountOpened() { tally_.RowOf().Add(kOpened); }
  void CountClosed() { tally_.RowOf().Add(kClosed); }
  void CountReceived(size_t bytes) { tally_.RowOf().Add(kReceived, bytes); }
  void CountSent(size_t bytes) { tally_.RowOf().Add(kSent, bytes); }
  void CountRefusal(Refusal cause) { tally_.RowOf().Add(kRefusals + static_cast<size_t>(cause)); }

  ServiceSnapshot Snapshot() const;

 private:
  enum Column : uint8_t { kOpened, kClosed, kReceived, kSent, kRefusals };
  // How many paths Find remembers as having names of their own, and as having none.
  static constexpr size_t kMostFound = 1000;
  static constexpr size_t kMostStrangers = 256;

  MethodObserver& LookUp(std::string_view path);
  MethodObserver& DeclareLocked(std::string_view path);

  const Instruments& instruments_;
  const CallSide side_;
  const std::string name_;
  const std::string protocol_;
  Tally tally_;
  NameIndex<MethodObserver> looked_up_;
  mutable std::mutex mutex_;
  std::deque<MethodObserver> methods_;
  std::map<std::string_view, MethodObserver*> by_path_;
  MethodObserver& other_;
  size_t found_ = 0;
  size_t strangers_ = 0;
};

}  // namespace trpc::internal
