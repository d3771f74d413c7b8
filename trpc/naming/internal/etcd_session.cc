#include "trpc/naming/internal/etcd_session.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <utility>

#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/small_file.h"
#include "trpc/internal/side_app.h"
#include "trpc/naming/internal/rest.h"
#include "trpc/runtime/this_task.h"

namespace trpc::internal {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstRest = 50ms;
constexpr Duration kLongestRest = 1s;

}  // namespace

Result<std::vector<std::string>> ParseEtcdEndpoints(const EtcdConfig& config) {
  std::vector<std::string> endpoints = absl::StrSplit(config.endpoints, ',', absl::SkipWhitespace());
  if (endpoints.empty()) return Invalid("is missing or empty; write the host:port of each member, with commas");
  // As etcdctl takes them.
  for (std::string& endpoint : endpoints) {
    absl::StripAsciiWhitespace(&endpoint);
    if (const size_t end = endpoint.find("://"); end != std::string::npos) {
      const bool secure = config.ssl.enabled();
      if (Fold(endpoint.substr(0, end)) != (secure ? "https" : "http")) {
        return Invalid(fmt::format("{} does not go with \"ssl.enable: {}\"", Quote(endpoint), secure));
      }
      endpoint = std::string(absl::StripSuffix(endpoint.substr(end + 3), "/"));
    }
    if (Status status = Address::CheckTarget(endpoint); !status.ok()) return status;
  }
  return endpoints;
}

Result<std::string> ReadEtcdPassword(const EtcdConfig& config) {
  if (config.password_file.empty()) return config.password;
  Result<std::string> text = ReadSecretFile("password_file", config.password_file);
  if (text.ok()) text->erase(text->find_last_not_of("\r\n") + 1);
  return text;
}

Result<std::shared_ptr<EtcdSession>> EtcdSession::Start(const Config& config, Logger logger) {
  Result<std::vector<std::string>> endpoints = ParseEtcdEndpoints(config.etcd);
  if (!endpoints.ok()) return Status(endpoints.status()).WithContext("plugins.registry.etcd.endpoints");
  Config own = SideAppConfig("etcd", 500ms);
  own.exclude_ipv6 = config.exclude_ipv6;
  Result<std::unique_ptr<App>> app = App::Create(std::move(own));
  if (!app.ok()) return app.status();
  return std::make_shared<EtcdSession>(config, std::move(logger), *std::move(endpoints), *std::move(app));
}

EtcdSession::EtcdSession(const Config& config, Logger logger, std::vector<std::string> endpoints,
                         std::unique_ptr<App> app)
    : config_(config.etcd),
      logger_(std::move(logger)),
      endpoints_(std::move(endpoints)),
      app_(std::move(app)),
      turn_(std::random_device()()) {}

std::string EtcdSession::FolderOf(std::string_view name) const { return fmt::format("{}{}/", config_.prefix, name); }

Result<std::shared_ptr<const EtcdMember>> EtcdSession::Connect(const std::string& endpoint,
                                                               const CallOptions& options) const {
  Result<Stub> stub = app_->OpenStub({.target = endpoint,
                                      .protocol = "grpc",
                                      .timeout = config_.timeout,
                                      .connect_timeout = config_.timeout,
                                      .max_attempts = 1,
                                      .ssl = config_.ssl});
  if (!stub.ok()) return stub.status();
  EtcdMember member(*std::move(stub));
  if (!config_.username.empty()) {
    const Result<std::string> password = ReadEtcdPassword(config_);
    if (!password.ok()) return password.status();
    if (Status status = member.LogIn(config_.username, *password, options); !status.ok()) return status;
  }
  return std::make_shared<const EtcdMember>(std::move(member));
}

Status EtcdSession::TryOnce(const CallOptions& options, Work work) {
  std::unique_lock lock(mutex_);
  const size_t turn = turn_;
  Result<std::shared_ptr<const EtcdMember>> member = member_;
  lock.unlock();
  const std::string& endpoint = endpoints_[turn % endpoints_.size()];
  if (*member == nullptr) {
    member = Connect(endpoint, options);
    lock.lock();
    if (member.ok() && turn == turn_) member_ = *member;
    lock.unlock();
  }
  Status status = member.ok() ? work(**member) : member.status();
  if (status.ok() || options.cancellation.stop_requested()) return status;
  lock.lock();
  // Others that fail on the same member move on to the same next one.
  if (turn == turn_) {
    ++turn_;
    member_ = nullptr;
  }
  return std::move(status).WithContext(fmt::format("etcd at {}", endpoint));
}

Status EtcdSession::TryEach(const CallOptions& options, Work work) {
  Status status;
  // The first twice, since it may only have needed a new connection or token.
  for (size_t tries = 0; tries <= endpoints_.size(); ++tries) {
    Status next = TryOnce(options, work);
    if (next.ok()) return next;
    // What etcd has answered says more than a member that is down.
    if (status.ok() || next.code() != StatusCode::kUnavailable) status = std::move(next);
    if (options.cancellation.stop_requested() || HasPassed(options.deadline)) break;
  }
  return status;
}

Status EtcdSession::TryPatiently(Work work) {
  for (const TimePoint end = After(config_.timeout);; SleepFor(kFirstRest)) {
    Status status = TryEach({}, work);
    if (status.code() != StatusCode::kUnavailable || HasPassed(end)) return status;
  }
}

void EtcdSession::Repeat(std::string_view task, const std::stop_token& stop,
                         absl::FunctionRef<Status(absl::FunctionRef<void()>)> step) const {
  Duration rest{};
  const auto works = [&] {
    if (std::exchange(rest, {}) != Duration()) logger_.Info("can {} again", task);
  };
  for (;;) {
    const Status status = step(works);
    if (stop.stop_requested()) return;
    if (status.ok()) {
      works();
      continue;
    }
    if (rest == Duration()) logger_.Warning("cannot {}, and will keep trying: {}", task, status.message());
    rest = std::clamp(2 * rest, kFirstRest, kLongestRest);
    // The clock's low digits spread out the processes that lost etcd together.
    if (!Rest(stop, rest - Clock::now().time_since_epoch() % (rest / 4))) return;
  }
}

}  // namespace trpc::internal
