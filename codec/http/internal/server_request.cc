#include "trpc/codec/http/internal/server_request.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "trpc/codec/internal/header_text.h"
#include "trpc/codec/wire_code.h"

namespace trpc::internal {
namespace {

using Found = HttpRouteTable::Found;

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  return PercentEncode(PercentDecode(text.substr(0, 3 * kLongest)), kLongest);
}

// Drops the scheme and host that a client of a proxy sends.
std::string_view OriginForm(std::string_view target) {
  const size_t scheme = target.starts_with('/') ? std::string_view::npos : target.find("://");
  if (scheme == std::string_view::npos) return target;
  const size_t path = target.find_first_of("/?", scheme + 3);
  return path == std::string_view::npos || target[path] == '?' ? "/" : target.substr(path);
}

// Any web page can make a browser POST these without asking the server first. A browser says where the request comes
// from, and curl does not, so only a request that does not is taken for JSON.
Result<const MediaType*> MediaTypeOfCall(const Metadata& headers) {
  const std::string_view content_type = headers.Find("content-type").value_or("");
  if (const MediaType* type = FindMediaType(content_type)) return type;
  if (!content_type.empty() && !ListHas("application/x-www-form-urlencoded,text/plain", MainValue(content_type))) {
    return HttpFault(415,
                     fmt::format("Content-Type \"{}\" is not supported: use application/json or application/protobuf",
                                 Quoted(content_type)));
  }
  if (headers.Find("origin") || headers.Find("referer") || headers.Find("sec-fetch-site")) {
    return HttpFault(415, "a request from a web page needs Content-Type application/json or application/protobuf");
  }
  return &MediaTypeOf(ContentType::kJson);
}

Status PlanCall(const HttpHead& head, CallShape shape, ServerRequest& request) {
  request.name = request.path;
  // A client that asks for events knows that its one request is the whole stream.
  if (shape == CallShape::kBidiStream && ListHas(head.headers.Find("accept").value_or(""), kEventStreamType)) {
    shape = CallShape::kServerStream;
  }
  if (shape == CallShape::kClientStream || shape == CallShape::kBidiStream) {
    return HttpFault(501, "HTTP/1.1 cannot carry a stream of requests: call this method over tRPC or gRPC");
  }
  Result<const MediaType*> media_type = MediaTypeOfCall(head.headers);
  if (!media_type.ok()) return std::move(media_type).status();
  Result<Compression> compression = ReadCompression(head.headers);
  if (!compression.ok()) return std::move(compression).status();
  request.media_type = *media_type;
  request.compression = *compression;
  if (shape == CallShape::kServerStream) request.form = ServerRequest::Form::kEvents;
  return {};
}

Status Plan(const HttpHead& head, const HttpRouteTable* table, ServerRequest& request) {
  size_t hosts = 0;
  for (const auto [name, value] : head.headers) {
    hosts += name == "host" ? 1 : 0;
    if (name != "expect" || head.is_http10) continue;
    if (!EqualsIgnoringCase(value, "100-continue")) return HttpFault(417, "only 100-continue can be expected");
    request.expects_continue = head.has_body;
  }
  if (hosts > 1 || (hosts == 0 && !head.is_http10)) return HttpFault(400, "a request needs one Host header");
  if (!request.path.starts_with('/')) return HttpFault(400, "the path must start with \"/\"");

  const Found found = table != nullptr ? table->Find(head.verb, request.path) : Found{.kind = Found::Kind::kMethod};
  switch (found.kind) {
    case Found::Kind::kMethod:
      return PlanCall(head, found.shape, request);
    case Found::Kind::kRoute:
      request.name = found.name;
      if (IsUnsafePath(PercentDecode(request.path))) {
        return HttpFault(400, R"(the path has a NUL, or a segment "." or "..")");
      }
      request.form =
          found.shape == CallShape::kUnary ? ServerRequest::Form::kRoute : ServerRequest::Form::kStreamedRoute;
      return {};
    case Found::Kind::kWrongVerb:
      return HttpFault(405, fmt::format("{} does not allow {}", Quoted(request.path), Quoted(head.verb)));
    case Found::Kind::kNothing:
      break;
  }
  if (head.verb != "POST") return HttpFault(404, fmt::format("{}: no such route", Quoted(request.path)));
  // As the other protocols answer a call.
  const bool has_service = table->HasService(request.path.substr(0, request.path.rfind('/') + 1));
  return Status(StatusCode::kUnimplemented,
                fmt::format("{}: no such {}", Quoted(request.path), has_service ? "method" : "service or route"))
      .WithWireCode(has_service ? wire_code::kNoMethod : wire_code::kNoService)
      .WithAppCode(404);
}

}  // namespace

ServerRequest ServerRequest::Of(const HttpHead& head, const HttpRouteTable* table) {
  ServerRequest request;
  request.target = OriginForm(head.target);
  request.path = request.target.substr(0, request.target.find('?'));
  request.refusal = Plan(head, table, request);
  return request;
}

void ServerRequest::Describe(const HttpHead& head, Frame& frame) {
  std::string_view caller;
  std::string_view callee;
  for (const auto [header, value] : head.headers) {
    if (!header.starts_with("trpc-")) continue;
    if (header == "trpc-caller") caller = value;
    if (header == "trpc-callee") callee = value;
    if (header != "trpc-timeout") continue;
    const std::optional<uint32_t> timeout = ParseDecimal<uint32_t>(value);
    if (!timeout && refusal.ok()) refusal = HttpFault(400, "trpc-timeout is not a number of milliseconds");
    frame.timeout = std::chrono::milliseconds(timeout.value_or(0));
  }
  frame.KeepNames(name, caller, callee);
  if (!refusal.ok()) return;

  if (!is_route()) {
    frame.format = {.content_type = media_type->content_type, .compression = compression};
    refusal = ReadCallMetadata(head.headers, frame.metadata);
    return;
  }
  frame.format.content_type = ContentType::kRaw;
  frame.metadata.Add(kVerbKey, head.verb);
  frame.metadata.Add(kTargetKey, target);
  refusal = ReadPlainMetadata(head.headers, frame.metadata);
}

}  // namespace trpc::internal
