#include "trpc/http_client.h"

#include <fmt/core.h>

#include <optional>

#include "trpc/app.h"
#include "trpc/codec/http/internal/headers.h"
#include "trpc/codec/http/internal/route_table.h"

namespace trpc {
namespace {

Result<std::string> TargetOf(const HttpRequest& request) {
  Result<std::string> target = request.path;
  if (!request.parameters.empty()) {
    const Result<internal::PathPattern> pattern = internal::PathPattern::Parse(request.path);
    target = pattern.ok() ? pattern->Fill(request.parameters) : pattern.status();
    if (!target.ok()) return target;
  }
  char separator = target->find('?') == std::string::npos ? '?' : '&';
  for (const auto [key, value] : request.query) {
    *target += fmt::format("{}{}={}", std::exchange(separator, '&'), internal::EscapeForUrl(key),
                           internal::EscapeForUrl(value));
  }
  return target;
}

// A request as a call.
struct Call {
  std::string method;
  CallOptions options;
};

Result<Call> CallOf(const HttpRequest& request, const CallOptions& options) {
  Result<std::string> target = TargetOf(request);
  if (!target.ok()) return std::move(target).status().WithNotRun();
  Result<Call> call(std::in_place);
  call->method = request.parameters.empty() ? request.verb : fmt::format("{} {}", request.verb, request.path);
  call->options = options;
  call->options.content_type = ContentType::kRaw;
  call->options.compression = Compression::kNone;
  call->options.metadata.Add(internal::kVerbKey, request.verb);
  call->options.metadata.Add(internal::kTargetKey, *target);
  internal::AddPlainHeaders(request.headers, call->options.metadata);
  return call;
}

Result<HttpResponse> ResponseOf(const Metadata& metadata, Buffer body) {
  const std::optional<int> status = internal::ParseDecimal<int>(metadata.Find(internal::kStatusKey).value_or(""));
  if (!status) return Status(StatusCode::kFailedPrecondition, R"(an HttpClient needs "protocol: http")");
  return HttpResponse{.status = *status, .headers = internal::PlainHeaders(metadata), .body = std::move(body)};
}

}  // namespace

Result<HttpResponse> HttpClientStream::Response(ReadOptions options) const {
  stream_.CloseWrites();
  const Metadata metadata = stream_.metadata(options);
  if (Status failure = status(); metadata.empty() && !failure.ok()) return failure;
  return ResponseOf(metadata, {});
}

Result<HttpClient> HttpClient::Connect(App& app, ClientConfig config) {
  config.protocol = "http";
  Result<Stub> stub = app.OpenStub(std::move(config));
  if (!stub.ok()) return std::move(stub).status();
  return HttpClient(*std::move(stub));
}

Result<HttpResponse> HttpClient::Send(const HttpRequest& request, const CallOptions& options) const {
  Result<Call> call = CallOf(request, options);
  if (!call.ok()) return std::move(call).status();
  ReplyExtras extras;
  call->options.reply_extras = &extras;
  Result<Buffer> body = stub_.CallRaw(call->method, request.body, call->options);
  if (!body.ok()) return std::move(body).status();
  return ResponseOf(extras.metadata, *std::move(body));
}

Result<HttpClientStream> HttpClient::Open(const HttpRequest& request, const CallOptions& options) const {
  Result<Call> call = CallOf(request, options);
  if (!call.ok()) return std::move(call).status();
  call->options.reply_extras = nullptr;
  HttpClientStream stream(stub_.Open<Buffer, Buffer>(call->method, CallShape::kBidiStream, call->options));
  if (!request.body.empty()) stream.Write(request.body);
  return stream;
}

}  // namespace trpc
