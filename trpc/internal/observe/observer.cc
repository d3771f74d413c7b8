#include "trpc/internal/observe/observer.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>

#include "trpc/config/internal/filter_keys.h"
#include "trpc/config/internal/messages.h"
#include "trpc/internal/observe/clean_text.h"

namespace trpc::internal {

Observer::Observer(const Config& config)
    : config_(config.metrics),
      tracer_(config.tracing.addr.empty() ? nullptr : std::make_unique<Tracer>(config.tracing)),
      measures_calls_(config_.enable || tracer_ != nullptr || IsNamed(config, "prometheus")),
      instruments_{.buckets = ConfiguredBuckets(config_.histogram_module_cfg),
                   .slow_time = config_.slow_call_time.count() > 0 ? config_.slow_call_time : Duration::max(),
                   .recent = recent_,
                   .tracer = tracer_.get()} {}

ServiceObserver* Observer::Service(CallSide side, std::string_view name, std::string_view protocol) {
  constexpr size_t kLongestName = 256;
  constexpr size_t kMostClients = 500;
  if (!measures_calls()) return nullptr;
  std::string label = CleanText(name, kLongestName);
  const auto same = [&](const ServiceObserver& other) {
    return other.side() == side && other.name() == label && other.protocol() == protocol;
  };
  const std::lock_guard lock(mutex_);
  auto known = std::ranges::find_if(services_, same);
  if (known == services_.end() && side == CallSide::kClient && ++clients_ > kMostClients) {
    label = kOtherLabel;
    known = std::ranges::find_if(services_, same);
  }
  if (known != services_.end()) return &*known;
  return &services_.emplace_back(instruments_, config_, side, std::move(label), std::string(protocol));
}

Result<UserFamily*> Observer::AddFamily(MetricKind kind, MetricOptions options, std::vector<double> bounds) {
  Status status = CheckMetric(kind, options);
  if (status.ok() && kind == MetricKind::kHistogram) status = CheckBounds(bounds);
  for (const std::string& label : options.labels) {
    if (config_.const_labels.contains(label)) status = Invalid(fmt::format("{} is in const_labels", Quote(label)));
  }
  const std::lock_guard lock(mutex_);
  if (std::ranges::any_of(families_, [&](const UserFamily& other) { return other.options().name == options.name; })) {
    status = {StatusCode::kAlreadyExists, "the name is in use"};
  }
  if (!status.ok()) return std::move(status).WithContext(fmt::format("metric {}", Quote(options.name)));
  return &families_.emplace_back(kind, std::move(options), std::move(bounds));
}

MetricsSnapshot Observer::Snapshot() const {
  std::vector<const ServiceObserver*> services;
  {
    const std::lock_guard lock(mutex_);
    for (const ServiceObserver& service : services_) services.push_back(&service);
  }
  MetricsSnapshot snapshot{.time = Clock::now()};
  for (const ServiceObserver* service : services) snapshot.services.push_back(service->Snapshot());
  if (tracer_ != nullptr) snapshot.spans = tracer_->queue().counts();
  return snapshot;
}

std::vector<const UserFamily*> Observer::families() const {
  std::vector<const UserFamily*> families;
  const std::lock_guard lock(mutex_);
  families.reserve(families_.size());
  for (const UserFamily& family : families_) families.push_back(&family);
  return families;
}

}  // namespace trpc::internal
