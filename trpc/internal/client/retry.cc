#include "trpc/internal/client/retry.h"

#include <string>
#include <utility>

#include "trpc/codec/wire_code.h"

namespace trpc::internal {
namespace {

bool NeverLeft(const Status& failure, bool replied) {
  const int32_t code = failure.wire_code();
  return !replied && failure.not_run() &&
         (code == wire_code::kConnect || code == wire_code::kNetwork || code == wire_code::kClientOverload);
}

bool SaysStopping(const Status& failure) { return failure.not_run() && failure.code() == StatusCode::kUnavailable; }

}  // namespace

Outcome OutcomeOf(const Status& failure, bool replied) {
  if (!replied) {
    switch (failure.wire_code()) {
      case wire_code::kConnect:
        return Outcome::kUnreachable;
      case wire_code::kCancelled:
        return Outcome::kAbandoned;
      case wire_code::kClientEncode:
        return Outcome::kNone;
      default:
        return Outcome::kFault;
    }
  }
  if (SaysStopping(failure)) return Outcome::kUnreachable;
  if (failure.app_code() != 0) return Outcome::kRejected;
  switch (failure.code()) {
    case StatusCode::kCancelled:
      return Outcome::kAbandoned;
    case StatusCode::kUnknown:
    case StatusCode::kDeadlineExceeded:
    case StatusCode::kResourceExhausted:
    case StatusCode::kUnimplemented:
    case StatusCode::kInternal:
    case StatusCode::kUnavailable:
    case StatusCode::kDataLoss:
      return Outcome::kFault;
    default:
      return Outcome::kRejected;
  }
}

Remedy RemedyFor(const ClientCall& call, const Status& failure, bool replied, const ClientConfig& config) {
  if (!call.promised() && (HasPassed(call.deadline) || call.cancellation.stop_requested())) return Remedy::kNone;
  const bool is_stream = call.frame.kind != Frame::Kind::kUnary;
  // A stream's messages are not kept once a connection has given it an id, even if the server has seen none of them.
  if (NeverLeft(failure, replied) && (!is_stream || call.frame.id == 0)) return Remedy::kOtherEndpoint;
  if (is_stream || !IsTransient(failure)) return Remedy::kNone;
  if (replied && SaysStopping(failure)) return Remedy::kOtherServer;
  if (replied) return failure.not_run() || IsIdempotent(call, config) ? Remedy::kRetry : Remedy::kNone;
  return IsIdempotent(call, config) ? Remedy::kRetryAfterLoss : Remedy::kNone;
}

bool IsTransient(const Status& failure) {
  if (failure.app_code() != 0 || failure.wire_code() == wire_code::kClientEncode ||
      failure.wire_code() == wire_code::kClientDecode) {
    return false;
  }
  return failure.code() == StatusCode::kUnavailable || failure.code() == StatusCode::kResourceExhausted ||
         failure.wire_code() == wire_code::kServerTimeout;
}

bool IsIdempotent(const ClientCall& call, const ClientConfig& config) {
  if (call.idempotent) return *call.idempotent;
  const std::string_view path = call.frame.method;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(config.idempotent_methods, [&](const std::string& listed) {
    return listed == "*" || listed == name || listed == path;
  });
}

Status MayHaveRun(Status failure) {
  if (!failure.not_run()) return failure;
  Status plain = Status(failure).Relayed();
  const size_t context = failure.message().size() - plain.message().size();
  // A context ends in ": ".
  return context == 0 ? plain : std::move(plain).WithContext(failure.message().substr(0, context - 2));
}

}  // namespace trpc::internal
