#include "trpc/internal/observe/observation.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "trpc/codec/grpc/protocol.h"
#include "trpc/codec/http/internal/headers.h"
#include "trpc/codec/wire_code.h"
#include "trpc/internal/observe/clean_text.h"
#include "trpc/internal/observe/recent_calls.h"
#include "trpc/internal/observe/service_observer.h"
#include "trpc/internal/observe/span_record.h"
#include "trpc/internal/observe/trace_headers.h"
#include "trpc/internal/observe/tracer.h"
#include "trpc/runtime/net/address.h"

namespace trpc::internal {
namespace {

// A plain HTTP response is a success to its handler and its caller whatever its status, but not to whoever watches.
Status ObservedStatusOf(const Frame& reply) {
  using enum StatusCode;
  constexpr std::array<std::pair<int, StatusCode>, 7> kCodes = {{{401, kUnauthenticated},
                                                                 {403, kPermissionDenied},
                                                                 {404, kNotFound},
                                                                 {429, kResourceExhausted},
                                                                 {501, kUnimplemented},
                                                                 {503, kUnavailable},
                                                                 {504, kDeadlineExceeded}}};
  const int http_status = ParseDecimal<int>(reply.metadata.Find(kStatusKey).value_or("")).value_or(0);
  if (!reply.status.ok() || http_status < 400) return reply.status;
  const auto* known = std::ranges::find(kCodes, http_status, &std::pair<int, StatusCode>::first);
  const StatusCode otherwise = http_status < 500 ? kInvalidArgument : kInternal;
  return {known != kCodes.end() ? known->second : otherwise, fmt::format("HTTP status {}", http_status)};
}

// The configured protocol, or what `auto` has found.
std::string_view SystemOf(std::string_view configured, const Protocol* spoken) {
  if (configured != "auto" || spoken == nullptr) return configured;
  if (spoken->serves_http_routes()) return "http";
  return dynamic_cast<const GrpcProtocol*>(spoken) != nullptr ? "grpc" : "trpc";
}

Refusal RefusalOf(const Status& status) {
  if (status.wire_code() == wire_code::kServerRateLimited) return Refusal::kRateLimited;
  if (status.wire_code() == wire_code::kServerOverload) return Refusal::kOverloaded;
  if (status.wire_code() == wire_code::kServerDecode) return Refusal::kBadInput;
  switch (status.code()) {
    case StatusCode::kInvalidArgument:
      return Refusal::kBadInput;
    case StatusCode::kUnimplemented:
    case StatusCode::kNotFound:
      return Refusal::kUnknownMethod;
    case StatusCode::kUnauthenticated:
    case StatusCode::kPermissionDenied:
      return Refusal::kUnauthorized;
    case StatusCode::kResourceExhausted:
      // Otherwise the request is too large.
      return status.not_run() ? Refusal::kOverloaded : Refusal::kBadInput;
    case StatusCode::kDeadlineExceeded:
      return Refusal::kExpired;
    case StatusCode::kCancelled:
      return Refusal::kCancelled;
    case StatusCode::kUnavailable:
      return status.not_run() ? Refusal::kStopping : Refusal::kOther;
    default:
      return Refusal::kOther;
  }
}

// By OpenTelemetry's conventions, the other codes are the caller's fault and no error of a server's span.
bool IsServersFault(StatusCode code) {
  using enum StatusCode;
  return code == kUnknown || code == kDeadlineExceeded || code == kUnimplemented || code == kInternal ||
         code == kUnavailable || code == kDataLoss;
}

std::string_view WithoutSlash(std::string_view path) { return path.substr(path.starts_with('/') ? 1 : 0); }

// The framework's attributes of a span, which replace any that the application gave the same keys.
class Attributes {
 public:
  explicit Attributes(std::string& bytes) : bytes_(bytes), may_clash_(!bytes.empty()) {}

  void Set(std::string_view key, const otlp::Value& value) {
    if (may_clash_) otlp::RemoveAttribute(bytes_, key);
    otlp::AddAttribute(bytes_, key, value);
  }

  // From "host:port", "[IPv6]:port" or "unix:PATH". Anything else is an address as a whole.
  void SetEndpoint(std::string_view address_key, std::string_view port_key, std::string_view endpoint) {
    constexpr std::string_view kUnix = "unix:";
    const size_t colon = endpoint.rfind(':');
    const std::string_view digits = endpoint.substr(colon + 1);
    if (endpoint.starts_with(kUnix)) {
      endpoint.remove_prefix(kUnix.size());
    } else if (int64_t port = 0; colon != std::string_view::npos && endpoint.find(',') == std::string_view::npos &&
                                 absl::SimpleAtoi({digits.data(), digits.size()}, &port)) {
      Set(port_key, port);
      endpoint = endpoint.starts_with('[') ? endpoint.substr(1, colon - 2) : endpoint.substr(0, colon);
    }
    if (!endpoint.empty()) Set(address_key, endpoint);
  }

 private:
  std::string& bytes_;
  const bool may_clash_;
};

}  // namespace

void Observation::BeginServerCall(MethodObserver& method, const Metadata& request, TimePoint arrival) {
  ObservingThread& thread = ObservingThread::Current();
  method_ = &method;
  start_ = arrival;
  handled_ = false;
  method.CountStart(thread);
  if (Tracer* tracer = method.instruments().tracer) {
    span_ = request.empty() ? tracer->StartRoot(thread, arrival) : tracer->StartServerSpan(request, arrival);
  } else if (!request.empty()) {
    span_ = {ReadTraceParent(request), nullptr};
  }
}

void Observation::BeginClientCall(MethodObserver& method, Metadata& request, TimePoint now) {
  method_ = &method;
  start_ = now;
  method.CountStart(ObservingThread::Current());
  if (const Tracer* tracer = method.instruments().tracer) {
    span_ = tracer->StartClientSpan(request, now);
  } else if (!request.empty()) {
    span_ = {ReadTraceParent(request), nullptr};
  }
}

void Observation::End(const Ending& ending, TimePoint now) {
  const bool slow = now - start_ >= method_->instruments().slow_time && !ending.stream;
  const bool plain = !slow && ending.reply.status.ok() && ending.reply.metadata.empty() && !span_.recording();
  method_->CountEnd(plain ? StatusCode::kOk : Report(ending, std::max(now, start_), slow), now - start_);
  method_ = nullptr;
  span_ = {};
}

[[gnu::noinline]] StatusCode Observation::Report(const Ending& ending, TimePoint now, bool slow) const {
  ServiceObserver& service = method_->service();
  const Status status = ObservedStatusOf(ending.reply);
  const bool failed = !status.ok();
  if (failed && !handled_ && service.side() == CallSide::kServer) service.CountRefusal(RefusalOf(status));
  if ((slow || failed) && method_->MayKeep(slow, now)) Keep(ending, status, now, slow);
  if (span_.recording()) EndSpan(ending, status, now);
  return status.code();
}

void Observation::Keep(const Ending& ending, const Status& status, TimePoint now, bool slow) const {
  constexpr size_t kLongest = 256;
  const ServiceObserver& service = method_->service();
  const std::string peer = ending.peer != nullptr ? ending.peer->ToString() : std::string(ending.target);
  method_->instruments().recent.Add({.side = service.side(),
                                     .service = service.name(),
                                     .method = CleanText(ending.method, kLongest),
                                     .peer = CleanText(peer, kLongest),
                                     .end_time = std::chrono::system_clock::now(),
                                     .duration = now - start_,
                                     .slow = slow,
                                     .code = status.code(),
                                     .app_code = status.app_code(),
                                     .message = CleanText(status.message(), kLongest),
                                     .trace_id = span_.trace_id(),
                                     .sampled = span_.context().sampled()});
}

void Observation::EndSpan(const Ending& ending, const Status& status, TimePoint now) const {
  const ServiceObserver& service = method_->service();
  const bool server = service.side() == CallSide::kServer;
  const std::string_view system = SystemOf(service.protocol(), ending.protocol);
  const std::string_view method = WithoutSlash(method_->path());
  const std::string_view code = StatusCodeName(status.code());
  SpanRecord& record = *RecordOf(span_);
  otlp::SpanFields& span = record.fields();
  span.kind = server ? otlp::SpanKind::kServer : otlp::SpanKind::kClient;
  span.name = method == kOtherLabel ? system : method;

  Attributes attributes(span.attributes);
  attributes.Set("rpc.system.name", system);
  attributes.Set("rpc.method", method);
  if (method == kOtherLabel) attributes.Set("rpc.method_original", WithoutSlash(ending.method));
  attributes.Set("rpc.status_code", code);
  if (status.app_code() != 0) attributes.Set("trpc.app_code", int64_t{status.app_code()});
  if (!server) attributes.SetEndpoint("server.address", "server.port", ending.target);
  if (ending.peer != nullptr)
    attributes.SetEndpoint("network.peer.address", "network.peer.port", ending.peer->ToString());
  if (server ? IsServersFault(status.code()) : !status.ok()) {
    attributes.Set("error.type", code);
    record.SetFailure(status.message());
  }
  record.End(now);
}

}  // namespace trpc::internal
