#pragma once

// Which failures count against an endpoint, and after which a call may be sent again.

#include <algorithm>
#include <cstdint>

#include "trpc/config/config.h"
#include "trpc/internal/client/client_call.h"
#include "trpc/internal/client/health.h"

namespace trpc::internal {

// `replied` says that the status is the server's. Its wire code may then be one that a proxy's own client made up.
Outcome OutcomeOf(const Status& failure, bool replied);

enum class Remedy : uint8_t {
  kNone,
  // These two cost no server any work, so neither max_attempts nor the budget applies.
  // It never left this process. Only another endpoint can do better.
  kOtherEndpoint,
  // The server is stopping, and another may be behind the same address.
  kOtherServer,
  kRetry,
  // The same, but all the calls of one lost connection are paid for as one.
  kRetryAfterLoss,
};

Remedy RemedyFor(const ClientCall& call, const Status& failure, bool replied, const ClientConfig& config);
// Whether another attempt might end otherwise.
bool IsTransient(const Status& failure);
bool IsIdempotent(const ClientCall& call, const ClientConfig& config);
// `failure` for a call of which another attempt may have run.
Status MayHaveRun(Status failure);

// Keeps retries and backup requests to a share of the calls that succeed, after a first burst.
class RetryBudget {
 public:
  explicit RetryBudget(const RetryLimit& limit) : limit_(limit), tokens_(limit.max_tokens) {}

  bool full() const { return tokens_ == limit_.max_tokens; }
  void Earn() { tokens_ = std::min(tokens_ + 1, limit_.max_tokens); }
  bool Spend() {
    if (tokens_ < limit_.token_ratio) return false;
    tokens_ -= limit_.token_ratio;
    return true;
  }

 private:
  const RetryLimit limit_;
  uint32_t tokens_;
};

}  // namespace trpc::internal
