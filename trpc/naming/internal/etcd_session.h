#pragma once

// An App's way to etcd. It has an App of its own with one thread, so that leases are renewed however busy the workers
// are, and so that no filter or credential of the application's clients reaches etcd.
//
// All requests go to one member until one fails, for any reason. The next then gets a new lookup, a new connection and
// a new login, which mends a dead member, a silent connection and an expired token alike.

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/app.h"
#include "trpc/naming/internal/etcd_api.h"

namespace trpc::internal {

// The members' "host:port".
Result<std::vector<std::string>> ParseEtcdEndpoints(const EtcdConfig& config);
Result<std::string> ReadEtcdPassword(const EtcdConfig& config);

// Thread-safe.
class EtcdSession {
 public:
  using Work = absl::FunctionRef<Status(const EtcdMember&)>;

  static Result<std::shared_ptr<EtcdSession>> Start(const Config& config, Logger logger);
  EtcdSession(const Config& config, Logger logger, std::vector<std::string> endpoints, std::unique_ptr<App> app);

  const EtcdConfig& config() const { return config_; }
  const Logger& logger() const { return logger_; }
  // Where the instances with this name lie.
  std::string FolderOf(std::string_view name) const;

  // `options` are those of the work's requests. These run it on the present member,
  Status TryOnce(const CallOptions& options, Work work);
  // on each member until it succeeds,
  Status TryEach(const CallOptions& options, Work work);
  // and so for as long as `timeout` while etcd is unavailable, which outlasts an election.
  Status TryPatiently(Work work);
  // Runs `step` until `stop`, with a rest after each failure. The log gets the first failure of an outage, and its end,
  // which `step` shows by succeeding or by calling its argument.
  void Repeat(std::string_view task, const std::stop_token& stop,
              absl::FunctionRef<Status(absl::FunctionRef<void()>)> step) const;

 private:
  Result<std::shared_ptr<const EtcdMember>> Connect(const std::string& endpoint, const CallOptions& options) const;

  const EtcdConfig config_;
  const Logger logger_;
  const std::vector<std::string> endpoints_;
  const std::unique_ptr<App> app_;

  std::mutex mutex_;
  size_t turn_;
  std::shared_ptr<const EtcdMember> member_;  // Of this turn, once it has logged in.
};

}  // namespace trpc::internal
