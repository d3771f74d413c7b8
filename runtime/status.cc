#include "trpc/runtime/status.h"

#include <fmt/core.h>

#include <array>
#include <ostream>
#include <system_error>
#include <utility>

namespace trpc {

std::string_view StatusCodeName(StatusCode code) {
  static constexpr std::array<std::string_view, 17> kNames = {
      "OK",        "CANCELLED",      "UNKNOWN",           "INVALID_ARGUMENT",   "DEADLINE_EXCEEDED",
      "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
      "ABORTED",   "OUT_OF_RANGE",   "UNIMPLEMENTED",     "INTERNAL",           "UNAVAILABLE",
      "DATA_LOSS", "UNAUTHENTICATED"};
  const auto index = static_cast<size_t>(code);
  return index < kNames.size() ? kNames[index] : "UNKNOWN";
}

Status::Status(StatusCode code, std::string message) {
  if (code != StatusCode::kOk) error_ = new Error{.code = code, .message = std::move(message)};
}

Status Status::Application(int32_t app_code, std::string message) {
  return Status(StatusCode::kUnknown, std::move(message)).WithAppCode(app_code);
}

Status Status::FromErrno(StatusCode code, std::string_view action, int error) {
  return {code, fmt::format("{}: {}", action, std::generic_category().message(error))};
}

Status Status::WithAppCode(int32_t app_code) && {
  if (error_) error_->app_code = app_code;
  return std::move(*this);
}

Status Status::WithWireCode(int32_t wire_code) && {
  if (error_) error_->wire_code = wire_code;
  return std::move(*this);
}

Status Status::WithNotRun() && {
  if (error_) error_->not_run = true;
  return std::move(*this);
}

Status Status::WithContext(std::string_view context) && {
  if (error_) {
    const std::string prefix = fmt::format("{}: ", context);
    error_->message.insert(0, prefix);
    error_->context_size += prefix.size();
  }
  return std::move(*this);
}

Status Status::Relayed() && {
  if (error_) {
    error_->message.erase(0, std::exchange(error_->context_size, 0));
    error_->not_run = false;
  }
  return std::move(*this);
}

std::string Status::ToString() const {
  if (ok()) return "OK";
  if (app_code() != 0) return fmt::format("application error {}: {}", app_code(), message());
  return fmt::format("{}: {}", StatusCodeName(code()), message());
}

[[gnu::noinline]] void Status::Delete(Error* error) { delete error; }

Status::Error* Status::Clone(const Error& error) { return new Error(error); }

std::ostream& operator<<(std::ostream& out, const Status& status) { return out << status.ToString(); }

}  // namespace trpc
