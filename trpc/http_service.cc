#include "trpc/http_service.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <optional>

#include "trpc/codec/http/internal/headers.h"
#include "trpc/codec/http/internal/route_table.h"
#include "trpc/codec/internal/header_text.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/server/server_connection.h"

namespace trpc {
namespace {

using internal::PathPattern;

// The server reports a route that is not well formed, and never calls its handler.
Result<PathPattern> PatternOf(const std::string& route) {
  // Not string::find, in which GCC's link-time optimiser sees a read out of bounds.
  const auto space = std::ranges::find(route, ' ');
  return PathPattern::Parse(std::string_view(space == route.end() ? route.begin() : space + 1, route.end()));
}

Metadata ParseQuery(std::string_view text) {
  const auto decode = [](absl::string_view part) {
    return internal::PercentDecode(absl::StrReplaceAll(part, {{"+", " "}}));
  };
  Metadata query;
  for (const absl::string_view pair :
       absl::StrSplit(absl::string_view(text.data(), text.size()), '&', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(pair, absl::MaxSplits('=', 1));
    query.Add(decode(parts.first), decode(parts.second));
  }
  return query;
}

Result<HttpRequest> ReadRequest(const ServerContext& context, const PathPattern& pattern) {
  const Metadata& metadata = context.metadata();
  const std::string_view target = metadata.Find(internal::kTargetKey).value_or("");
  HttpRequest request{.verb = std::string(metadata.Find(internal::kVerbKey).value_or("")),
                      .path = std::string(target.substr(0, target.find('?'))),
                      .headers = internal::PlainHeaders(metadata)};
  // Another protocol on the same port can name a route as its method.
  if (!static_cast<const internal::ServerCall&>(context).server_connection().protocol().serves_http_routes() ||
      !pattern.Match(request.path, &request.parameters)) {
    return Status(StatusCode::kUnimplemented, "a route can be requested only over HTTP/1.1");
  }
  if (request.path.size() < target.size()) request.query = ParseQuery(target.substr(request.path.size() + 1));
  return request;
}

void SetHead(const HttpResponse& response, ServerContext& context) {
  context.reply_metadata().Add(internal::kStatusKey, std::to_string(response.status));
  internal::AddPlainHeaders(response.headers, context.reply_metadata());
}

Duration PatienceOf(std::chrono::milliseconds limit) { return limit.count() > 0 ? limit : Duration::max(); }

}  // namespace

HttpServerStream::HttpServerStream(ServerContext& context, const HttpRequest& request)
    : context_(context), stream_(context), has_body_(request.verb != "HEAD") {
  const ServiceConfig& config = static_cast<internal::ServerCall&>(context).server_connection().server().config();
  write_patience_ = PatienceOf(config.idle_time);
  read_patience_ = config.stream_read_timeout.count() > 0 ? config.stream_read_timeout : write_patience_;
}

bool HttpServerStream::Read(Buffer& piece, ReadOptions options) const {
  return stream_.Read(piece, {.timeout = options.timeout.value_or(read_patience_)});
}

bool HttpServerStream::Respond(const HttpResponse& response) {
  // After a failed read, the response is left to tell of that.
  if (!status().ok() || std::exchange(responded_, true)) return false;
  SetHead(response, context_);
  stream_.SendMetadata();
  has_body_ &= response.status != 204 && response.status != 304;
  return response.body.empty() ? has_body_ && status().ok() : Write(response.body);
}

bool HttpServerStream::Write(const Buffer& piece) {
  if (!responded_ && !Respond({})) return false;
  return has_body_ && stream_.Write(piece, {.timeout = write_patience_});
}

void HttpService::On(std::string route, Handler handler) {
  Method::RawHandler raw = [pattern = PatternOf(route), handler = std::move(handler)](
                               ServerContext& context, const Buffer& body, Buffer& reply) {
    Result<HttpRequest> request = ReadRequest(context, *pattern);
    if (!request.ok()) return std::move(request).status();
    request->body = body;
    HttpResponse response;
    Status status = handler(context, *request, response);
    if (status.ok()) {
      SetHead(response, context);
      reply = std::move(response.body);
    } else {
      // Such as WWW-Authenticate and Retry-After.
      internal::AddPlainHeaders(response.headers, context.reply_metadata());
    }
    return status;
  };
  AddServiceMethod({.path = std::move(route), .handler = std::move(raw)});
}

void HttpService::OnStream(std::string route, StreamHandler handler) {
  auto raw = [pattern = PatternOf(route), handler = std::move(handler)](ServerContext& context,
                                                                        ServerStream<Buffer, Buffer>& /*stream*/) {
    Result<HttpRequest> request = ReadRequest(context, *pattern);
    if (!request.ok()) return std::move(request).status();
    HttpServerStream stream(context, *request);
    return handler(context, *request, stream);
  };
  AddServiceMethod(Method::OfRawStream(std::move(route), CallShape::kBidiStream, std::move(raw)));
}

}  // namespace trpc
