#include "trpc/codec/http/internal/errors.h"

#include <fmt/core.h>

#include <cstdint>
#include <utility>

#include "trpc/codec/http/internal/headers.h"
#include "trpc/codec/http/internal/message_writer.h"
#include "trpc/codec/internal/header_text.h"
#include "trpc/codec/internal/json_text.h"
#include "trpc/codec/trpc/internal/wire_status.h"

namespace trpc::internal {
namespace {

constexpr std::string_view kMessageHeader = "trpc-error-msg";

int32_t NumberIn(const Metadata& headers, std::string_view name) {
  return ParseDecimal<int32_t>(headers.Find(name).value_or("")).value_or(0);
}

std::optional<StatusCode> CodeNamed(std::string_view name) {
  for (int number = 0; number <= static_cast<int>(StatusCode::kUnauthenticated); ++number) {
    if (const auto code = static_cast<StatusCode>(number); StatusCodeName(code) == name) return code;
  }
  return std::nullopt;
}

// For a response that is not from a tRPC server, but perhaps from a proxy before one.
StatusCode CodeOf(int http_status) {
  switch (http_status) {
    case 400:
    case 415:
      return StatusCode::kInvalidArgument;
    case 401:
      return StatusCode::kUnauthenticated;
    case 403:
      return StatusCode::kPermissionDenied;
    case 404:
    case 405:
    case 501:
      return StatusCode::kUnimplemented;
    case 408:
    case 504:
      return StatusCode::kDeadlineExceeded;
    case 413:
    case 429:
    case 431:
      return StatusCode::kResourceExhausted;
    case 500:
      return StatusCode::kInternal;
    case 502:
    case 503:
      return StatusCode::kUnavailable;
    default:
      return StatusCode::kUnknown;
  }
}

}  // namespace

// As google/rpc/code.proto gives them.
int HttpStatusOf(const Status& failure) {
  switch (failure.code()) {
    case StatusCode::kInvalidArgument:
    case StatusCode::kFailedPrecondition:
    case StatusCode::kOutOfRange:
      return 400;
    case StatusCode::kUnauthenticated:
      return 401;
    case StatusCode::kPermissionDenied:
      return 403;
    case StatusCode::kNotFound:
      return 404;
    case StatusCode::kAlreadyExists:
    case StatusCode::kAborted:
      return 409;
    case StatusCode::kResourceExhausted:
      return 429;
    case StatusCode::kCancelled:
      return 499;
    case StatusCode::kUnimplemented:
      return 501;
    case StatusCode::kUnavailable:
      return 503;
    case StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

void WriteFailureHeaders(const Status& failure, Buffer& head) {
  // Proxies allow a response's head as little as 4 KiB. The body has the whole message.
  constexpr size_t kLongestMessage = 1024;
  const WireStatus wire = ToWire(failure);
  WriteHeader(kWireCodeHeader, wire.ret, head);
  if (wire.func_ret != 0) WriteHeader(kAppCodeHeader, wire.func_ret, head);
  WriteHeader(kMessageHeader, PercentEncode(wire.message, kLongestMessage), head);
}

std::string StatusToJson(const Status& status, const Metadata& trailers) {
  constexpr size_t kLongestMessage = size_t{64} << 10;
  std::string json = fmt::format(R"({{"code":"{}","message":)", StatusCodeName(status.code()));
  AppendJsonString(status.message().substr(0, kLongestMessage), json);
  const WireStatus wire = ToWire(status);
  if (wire.ret != 0) json += fmt::format(R"(,"ret":{})", wire.ret);
  if (wire.func_ret != 0) json += fmt::format(R"(,"func_ret":{})", wire.func_ret);
  if (status.not_run()) json += R"(,"not_run":true)";
  if (!trailers.empty()) AppendMetadataJson(trailers, json += R"(,"trailers":)");
  json += '}';
  return json;
}

std::optional<Status> StatusFromJson(std::string_view json, Metadata& trailers) {
  constexpr int kDeepest = 16;
  JsonScanner scanner(json);
  std::string name;
  std::string message;
  std::optional<int32_t> ret = 0;
  std::optional<int32_t> func_ret = 0;
  bool not_run = false;
  const bool parsed = scanner.TakeObject([&](const std::string& key) {
    if (key == "code") return scanner.TakeString(name);
    if (key == "message") return scanner.TakeString(message);
    if (key == "trailers") return TakeMetadataJson(scanner, trailers);
    if (key == "not_run" && scanner.TakeWord("true")) return not_run = true;
    if (key != "ret" && key != "func_ret") return scanner.SkipValue(kDeepest);
    (key == "ret" ? ret : func_ret) = ParseDecimal<int32_t>(scanner.TakeNumber());
    return true;
  });
  const std::optional<StatusCode> code = CodeNamed(name);
  if (!parsed || !code || !ret || !func_ret) return std::nullopt;
  Status status = Status(*code, std::move(message)).WithWireCode(*ret).WithAppCode(*func_ret);
  return not_run ? std::move(status).WithNotRun() : std::move(status);
}

bool ReportsFailure(const HttpHead& head) {
  return head.status / 100 != 2 || NumberIn(head.headers, kWireCodeHeader) != 0 ||
         NumberIn(head.headers, kAppCodeHeader) != 0;
}

Status ReadFailure(const HttpHead& head, std::string_view body, Metadata& trailers) {
  if (std::optional<Status> ours = StatusFromJson(body, trailers); ours && !ours->ok()) return *std::move(ours);
  const std::string message = PercentDecode(head.headers.Find(kMessageHeader).value_or(""));
  const WireStatus wire{.ret = NumberIn(head.headers, kWireCodeHeader),
                        .func_ret = NumberIn(head.headers, kAppCodeHeader),
                        .message = message};
  if (!wire.ok()) return FromWire(wire);
  constexpr size_t kLongestQuote = 200;
  return {CodeOf(head.status),
          fmt::format("HTTP status {}{}{}", head.status, body.empty() ? "" : ": ", PercentEncode(body, kLongestQuote))};
}

}  // namespace trpc::internal
