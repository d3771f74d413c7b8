#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "trpc/config/config.h"
#include "trpc/internal/observe/recent_calls.h"
#include "trpc/internal/observe/service_observer.h"
#include "trpc/internal/observe/tracer.h"
#include "trpc/internal/observe/user_metrics.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

// All that an App knows of itself. What it hands out lives as long as it does.
class Observer : public std::enable_shared_from_this<Observer> {
 public:
  explicit Observer(const Config& config);

  const MetricsConfig& config() const { return config_; }
  bool measures_calls() const { return measures_calls_; }
  // Null if tracing is off.
  Tracer* tracer() const { return tracer_.get(); }
  const RecentCallLog& recent() const { return recent_; }

  // The same one for the same arguments. Null if calls are not measured.
  ServiceObserver* Service(CallSide side, std::string_view name, std::string_view protocol);
  Result<UserFamily*> AddFamily(MetricKind kind, MetricOptions options, std::vector<double> bounds);

  MetricsSnapshot Snapshot() const;
  std::vector<const UserFamily*> families() const;

 private:
  const MetricsConfig config_;
  const std::unique_ptr<Tracer> tracer_;
  const bool measures_calls_;
  RecentCallLog recent_;
  const Instruments instruments_;

  mutable std::mutex mutex_;
  std::deque<ServiceObserver> services_;
  size_t clients_ = 0;
  std::deque<UserFamily> families_;
};

}  // namespace trpc::internal
