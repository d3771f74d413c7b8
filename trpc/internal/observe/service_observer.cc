#include "trpc/internal/observe/service_observer.h"

#include <google/protobuf/descriptor.h>

#include <utility>

#include "trpc/internal/observe/clean_text.h"

namespace trpc::internal {
namespace {

constexpr size_t kLongestPath = 256;

// Whether `path` is "/package.Service/Method" of a .proto file that is linked into the program.
bool IsLinkedMethod(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (!path.starts_with('/') || slash == 0) return false;
  const auto* service =
      google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(std::string(path.substr(1, slash - 1)));
  return service != nullptr && service->FindMethodByName(std::string(path.substr(slash + 1))) != nullptr;
}

// Threads' counts are read one after another, so an end may be seen without its start.
uint64_t StillOpen(uint64_t started, uint64_t ended) { return started - std::min(started, ended); }

}  // namespace

MethodObserver::MethodObserver(ServiceObserver& service, const Instruments& instruments, std::string path)
    : instruments_(instruments),
      tally_(kConfigured + instruments.buckets.size()),
      service_(service),
      path_(std::move(path)) {}

MethodSnapshot MethodObserver::Snapshot() const {
  const std::vector<uint64_t> sums = tally_.Sum();
  MethodSnapshot snapshot{.method = path_, .total_seconds = tally_.SumReal(kNanos) / 1e9};
  std::copy_n(&sums[kByCode], kStatusCodeCount, snapshot.by_code.begin());
  std::copy_n(&sums[kFine], LatencyDistribution::kBuckets, snapshot.latency.counts.begin());
  snapshot.configured_buckets.assign(sums.begin() + kConfigured, sums.end());
  snapshot.in_flight = StillOpen(sums[kStarted], snapshot.calls());
  return snapshot;
}

ServiceObserver::ServiceObserver(const Instruments& instruments, const MetricsConfig& config, CallSide side,
                                 std::string name, std::string protocol)
    : instruments_(instruments),
      side_(side),
      name_(std::move(name)),
      protocol_(std::move(protocol)),
      tally_(kRefusals + kRefusalCount),
      looked_up_(config.methods.size() + kMostFound + kMostStrangers),
      other_(DeclareLocked(kOtherLabel)) {
  for (const std::string& path : config.methods) {
    if (looked_up_.Find(path) == nullptr) looked_up_.Add(path, DeclareLocked(path));
  }
}

MethodObserver& ServiceObserver::Declare(std::string_view path) {
  const std::lock_guard lock(mutex_);
  return DeclareLocked(path);
}

MethodObserver& ServiceObserver::DeclareLocked(std::string_view path) {
  std::string label = CleanText(path, kLongestPath);
  if (const auto known = by_path_.find(label); known != by_path_.end()) return *known->second;
  MethodObserver& method = methods_.emplace_back(*this, instruments_, std::move(label));
  by_path_.emplace(method.path(), &method);
  return method;
}

MethodObserver& ServiceObserver::LookUp(std::string_view path) {
  if (path.size() > kLongestPath) return other_;
  const bool linked = IsLinkedMethod(path);
  const std::lock_guard lock(mutex_);
  if (MethodObserver* known = looked_up_.Find(path)) return *known;
  if (linked ? found_ == kMostFound : strangers_ == kMostStrangers) return other_;
  ++(linked ? found_ : strangers_);
  MethodObserver& method = linked ? DeclareLocked(path) : other_;
  looked_up_.Add(path, method);
  return method;
}

ServiceSnapshot ServiceObserver::Snapshot() const {
  const std::vector<uint64_t> sums = tally_.Sum();
  ServiceSnapshot snapshot{.side = side_,
                           .name = name_,
                           .protocol = protocol_,
                           .open_connections = StillOpen(sums[kOpened], sums[kClosed]),
                           .total_connections = sums[kOpened],
                           .received_bytes = sums[kReceived],
                           .sent_bytes = sums[kSent]};
  std::copy_n(&sums[kRefusals], kRefusalCount, snapshot.refusals.begin());
  std::vector<const MethodObserver*> methods;
  {
    const std::lock_guard lock(mutex_);
    for (const MethodObserver& method : methods_) methods.push_back(&method);
  }
  for (const MethodObserver* method : methods) snapshot.methods.push_back(method->Snapshot());
  return snapshot;
}

}  // namespace trpc::internal
