#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/log.h"
#include "trpc/runtime/net/tls.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

class TlsCredentials;

enum class TlsRole : uint8_t { kServer, kClient };

struct TlsSetup {
  friend bool operator==(const TlsSetup&, const TlsSetup&) = default;

  TlsRole role = TlsRole::kServer;
  TlsOptions options{};
  std::vector<std::string> alpn{};
};

// What connections begin with: the last good reading of a setup's files.
class TlsContext {
 public:
  explicit TlsContext(TlsSetup setup) : setup_(std::move(setup)) {}

  const TlsSetup& setup() const { return setup_; }
  std::shared_ptr<const TlsCredentials> credentials() const;

 private:
  friend class TlsContexts;
  // For each file, what changes when it is written or a link to it is swapped.
  using Stamps = std::vector<std::array<int64_t, 5>>;

  Stamps ReadStamps() const;
  Status Load();
  void ReloadIfChanged(const Logger& logger);

  const TlsSetup setup_;
  mutable std::mutex mutex_;
  std::shared_ptr<const TlsCredentials> credentials_;

  // For the reloading thread.
  Stamps loaded_;
  Stamps seen_;
  Stamps refused_;
  TimePoint next_check_ = kNever;
};

// Makes contexts, and keeps them up to date from one thread of its own, which starts with the first.
class TlsContexts {
 public:
  explicit TlsContexts(Logger logger) : logger_(std::move(logger)) {}

  // Null if TLS is off. Equal setups share a context; a new one reads files, and so blocks the thread.
  Result<std::shared_ptr<const TlsContext>> Open(TlsRole role, const TlsOptions& options,
                                                 std::span<const std::string_view> alpn);

 private:
  void KeepReloading(const std::stop_token& stop);

  const Logger logger_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool added_ = false;
  std::vector<std::weak_ptr<TlsContext>> contexts_;
  std::jthread reloader_;
};

}  // namespace trpc::internal
