#include "trpc/codec/trpc/internal/wire_status.h"

#include <string>
#include <utility>

#include "trpc/codec/wire_code.h"

namespace trpc::internal {
namespace {

bool IsRefusal(int32_t ret) { return ret == wire_code::kServerOverload || ret == wire_code::kServerRateLimited; }

StatusCode ImpliedCode(int32_t ret) {
  using namespace wire_code;
  switch (ret) {
    case kServerDecode:
    case kValidation:
    case kStreamDecode:
      return StatusCode::kInvalidArgument;
    case kNoService:
    case kNoMethod:
      return StatusCode::kUnimplemented;
    case kServerTimeout:
    case kCallerDeadline:
    case kClientTimeout:
    case kInheritedDeadline:
    case kStreamWriteTimeout:
    case kStreamWriteTimeout + kClientStreamOffset:
    case kStreamReadTimeout:
    case kStreamReadTimeout + kClientStreamOffset:
      return StatusCode::kDeadlineExceeded;
    case kServerOverload:
    case kServerRateLimited:
    case kClientOverload:
    case kClientRateLimited:
    case kStreamTooLarge:
    case kStreamTooLarge + kClientStreamOffset:
      return StatusCode::kResourceExhausted;
    case kServerEncode:
    case kServerException:
    case kClientEncode:
    case kClientDecode:
    case kStreamEncode:
    case kStreamEncode + kClientStreamOffset:
    case kStreamDecode + kClientStreamOffset:
      return StatusCode::kInternal;
    case kAuthentication:
      return StatusCode::kUnauthenticated;
    case kConnect:
    case kRouting:
    case kNetwork:
    case kStreamNetwork:
    case kStreamNetwork + kClientStreamOffset:
      return StatusCode::kUnavailable;
    case kCancelled:
      return StatusCode::kCancelled;
    default:
      return StatusCode::kUnknown;
  }
}

int32_t NearestRet(StatusCode code) {
  switch (code) {
    case StatusCode::kCancelled:
      return wire_code::kCancelled;
    case StatusCode::kInvalidArgument:
      return wire_code::kValidation;
    case StatusCode::kDeadlineExceeded:
      return wire_code::kServerTimeout;
    case StatusCode::kUnimplemented:
      return wire_code::kNoMethod;
    case StatusCode::kInternal:
      return wire_code::kServerException;
    case StatusCode::kUnauthenticated:
    case StatusCode::kPermissionDenied:
      return wire_code::kAuthentication;
    default:
      return wire_code::kUnknown;
  }
}

int32_t RetOf(const Status& status, bool needs_ret) {
  const int32_t ret = status.wire_code();
  if (status.not_run()) return ret != 0 ? ret : wire_code::kServerOverload;
  // A handler ran, and it was a call of its own that was turned away: other frameworks would retry a refusal.
  if (IsRefusal(ret)) {
    return ret == wire_code::kServerOverload ? wire_code::kClientOverload : wire_code::kClientRateLimited;
  }
  if (ret != 0 || (status.app_code() != 0 && !needs_ret)) return ret;
  return NearestRet(status.code());
}

}  // namespace

WireStatus ToWire(const Status& status, bool needs_ret) {
  if (status.ok()) return {};
  const int32_t ret = RetOf(status, needs_ret);
  return {.ret = ret,
          .func_ret = status.app_code(),
          .code = status.code() == ImpliedCode(ret) ? 0 : static_cast<int32_t>(status.code()),
          .not_run = status.not_run(),
          .message = status.message()};
}

Status FromWire(const WireStatus& wire) {
  if (wire.ok()) return {};
  const bool has_code = wire.code > 0 && wire.code <= static_cast<int32_t>(StatusCode::kUnauthenticated);
  Status status =
      Status(has_code ? static_cast<StatusCode>(wire.code) : ImpliedCode(wire.ret), std::string(wire.message))
          .WithWireCode(wire.ret)
          .WithAppCode(wire.func_ret);
  return wire.not_run ? std::move(status).WithNotRun() : std::move(status);
}

}  // namespace trpc::internal
