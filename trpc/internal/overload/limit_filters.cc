#include "trpc/internal/overload/limit_filters.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trpc/config/config.h"
#include "trpc/internal/overload/limiter.h"

namespace trpc::internal {
namespace {

// Which calls a limit counts. An empty name stands for all.
struct Scope {
  bool Covers(std::string_view entry, std::string_view path) const {
    const size_t slash = path.rfind('/');
    if (!method.empty() && method != path.substr(slash + 1)) return false;
    return service.empty() || service == entry || (path.starts_with('/') && service == path.substr(1, slash - 1));
  }

  std::string service{};
  std::string method{};
};

using Limits = std::vector<std::pair<Scope, LimiterConfig>>;

Limits FlowLimits(const OverloadConfig& config) {
  Limits limits;
  for (const FlowControlConfig& flow : config.flow_control) {
    limits.emplace_back(Scope{flow.service_name}, flow.service_limiter);
    for (const auto& [name, limiter] : flow.func_limiter) limits.emplace_back(Scope{flow.service_name, name}, limiter);
  }
  std::erase_if(limits, [](const auto& limit) { return limit.second.kind == LimiterConfig::Kind::kNone; });
  return limits;
}

// A call must fit every limit that covers it, and one that is refused counts against none.
class LimitFilter final : public ServerFilter {
 public:
  explicit LimitFilter(const Limits& limits) {
    for (const auto& [scope, config] : limits) rules_.push_back({scope, Limiter::Make(config)});
  }

  Status OnRequest(IncomingCall& call) override {
    const TimePoint now = Clock::now();
    for (auto rule = rules_.begin(); rule != rules_.end(); ++rule) {
      Status status = rule->Covers(call) ? rule->limiter->Acquire(now) : Status();
      if (status.ok()) continue;
      for (auto earlier = rules_.begin(); earlier != rule; ++earlier) {
        if (earlier->Covers(call)) earlier->limiter->Refund(now);
      }
      return status;
    }
    call.state = now;
    return {};
  }

  void OnOutcome(IncomingCall& call, const Status& /*outcome*/) override {
    const Limiter::Stay stay{std::any_cast<TimePoint>(call.state), Clock::now(), call.context.deadline()};
    for (const Rule& rule : rules_) {
      if (rule.Covers(call)) rule.limiter->Release(stay);
    }
  }

  bool never_waits() const override { return true; }

 private:
  struct Rule {
    bool Covers(const IncomingCall& call) const { return scope.Covers(call.entry, call.context.method()); }

    Scope scope;
    std::unique_ptr<Limiter> limiter;
  };

  std::vector<Rule> rules_;
};

}  // namespace

Result<std::shared_ptr<ServerFilter>> ConcurrencyLimiterFactory::MakeServerFilter(const Config& config) const {
  const LimiterConfig limiter{LimiterConfig::Kind::kConcurrency, config.overload.max_concurrency};
  return std::make_shared<LimitFilter>(Limits{{Scope(), limiter}});
}

Result<std::shared_ptr<ServerFilter>> FlowControlFactory::MakeServerFilter(const Config& config) const {
  const Limits limits = FlowLimits(config.overload);
  return limits.empty() ? nullptr : std::make_shared<LimitFilter>(limits);
}

Status CheckLimitsApply(const Config& config, const std::vector<ServedMethod>& methods) {
  const auto has_it = [](const std::vector<std::string>& names) {
    return std::ranges::count(names, "flow_control") > 0;
  };
  if (!has_it(config.server.filters) && std::ranges::none_of(config.server.services, has_it, &ServiceConfig::filters)) {
    return {};
  }
  for (const auto& limit : FlowLimits(config.overload)) {
    const Scope& scope = limit.first;
    // A handler without a path serves methods of any name.
    const auto covered = [&scope](const ServedMethod& method) {
      return method.path.empty() || scope.Covers(method.entry, method.path);
    };
    if (std::ranges::any_of(methods, covered)) continue;
    return {StatusCode::kNotFound,
            fmt::format("plugins.overload_control.flow_control limits \"{}{}{}\", which is not served", scope.service,
                        scope.method.empty() ? "" : "/", scope.method)};
  }
  return {};
}

}  // namespace trpc::internal
