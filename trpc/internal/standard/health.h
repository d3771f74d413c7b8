#pragma once

// gRPC's health service.

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/sync/condition_variable.h"
#include "trpc/service.h"

namespace trpc::internal {

// What an App says of its services' health. For any thread.
class HealthBoard {
 public:
  // The numbers are those of grpc.health.v1.
  enum class State : uint8_t { kServing = 1, kNotServing = 2, kUnknown = 3 };
  struct Report {
    State state;
    // Nothing will change any more.
    bool stopping;
  };

  void Set(std::string_view service, bool serving);
  // From now on nothing is serving.
  void Stop();

  // `served` is whether the asker's entry has the service, which is then serving unless Set says otherwise.
  State Check(std::string_view service, bool served);
  // Waits until the state is not `seen` or the App stops. Nothing if `cancellation` or `deadline` comes first.
  std::optional<Report> AwaitChange(std::string_view service, bool served, std::optional<State> seen,
                                    const std::stop_token& cancellation, TimePoint deadline);

 private:
  State StateOf(std::string_view service, bool served) const;

  std::mutex mutex_;
  bool stopping_ = false;
  std::map<std::string, bool, std::less<>> serving_;
  // One each, so that a watcher that is cancelled wakes no other.
  std::list<ConditionVariable> watchers_;
};

// The service's two methods, for an entry that has the services named `served`.
std::shared_ptr<Service> NewHealthCheck(std::shared_ptr<HealthBoard> board, std::vector<std::string> served);
std::shared_ptr<Service> NewHealthWatch(std::shared_ptr<HealthBoard> board, std::vector<std::string> served);

}  // namespace trpc::internal
