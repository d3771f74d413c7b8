#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>

namespace trpc {

// What kind of failure, whatever the protocol. The names and numbers are gRPC's.
enum class StatusCode : uint8_t {
  kOk = 0,
  kCancelled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

// Such as "DEADLINE_EXCEEDED".
std::string_view StatusCodeName(StatusCode code);

// Success, or why something failed. Success is the default and costs nothing.
class [[nodiscard]] Status {
 public:
  Status() = default;
  // With kOk the message is dropped.
  Status(StatusCode code, std::string message);
  Status(const Status& other) : error_(other.error_ ? Clone(*other.error_) : nullptr) {}
  Status(Status&& other) noexcept : error_(std::exchange(other.error_, nullptr)) {}
  Status& operator=(const Status& other) { return *this = Status(other); }
  Status& operator=(Status&& other) noexcept {
    Status taken(std::move(other));
    std::swap(error_, taken.error_);
    return *this;
  }
  [[gnu::always_inline]] ~Status() {
    if (error_ != nullptr) [[unlikely]]
      Delete(error_);
  }

  // A failure in the application's own numbering. Its code() is kUnknown.
  static Status Application(int32_t app_code, std::string message);
  // "<action>: <what errno `error` means>".
  static Status FromErrno(StatusCode code, std::string_view action, int error);

  bool ok() const { return error_ == nullptr; }
  StatusCode code() const { return error_ ? error_->code : StatusCode::kOk; }
  std::string_view message() const { return error_ ? std::string_view(error_->message) : std::string_view(); }
  // The application's code, or 0.
  int32_t app_code() const { return error_ ? error_->app_code : 0; }
  // The protocol's own code (tRPC's `ret`), or 0 where there is none.
  int32_t wire_code() const { return error_ ? error_->wire_code : 0; }
  // Whether the call is known not to have reached its handler, so that sending it again is safe.
  bool not_run() const { return error_ && error_->not_run; }

  // Each of these leaves success as it is.
  Status WithAppCode(int32_t app_code) &&;
  Status WithWireCode(int32_t wire_code) &&;
  Status WithNotRun() &&;
  // Puts "<context>: " before the message, for this process's eyes only: Relayed() takes it off again.
  Status WithContext(std::string_view context) &&;

  // This status as a handler's caller may see it: without its context, which may name internal addresses, and
  // without not_run(), since the handler did run.
  Status Relayed() &&;

  // Such as "UNAVAILABLE: connect to 127.0.0.1:12345: Connection refused".
  std::string ToString() const;

 private:
  struct Error {
    StatusCode code = StatusCode::kUnknown;
    bool not_run = false;
    int32_t app_code = 0;
    int32_t wire_code = 0;
    size_t context_size = 0;  // Leading bytes of `message`.
    std::string message;
  };
  // Out of line, so that code on the path of success stays small.
  static void Delete(Error* error);
  static Error* Clone(const Error& error);

  Error* error_ = nullptr;  // Owned. GCC leaves a call to unique_ptr's destructor even where it is null.
};

std::ostream& operator<<(std::ostream& out, const Status& status);

}  // namespace trpc
