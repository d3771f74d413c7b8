#pragma once

// What the head of a request asks of a server.

#include <cstdint>
#include <string_view>

#include "trpc/codec/frame.h"
#include "trpc/codec/http/internal/headers.h"
#include "trpc/codec/http/internal/message_reader.h"
#include "trpc/codec/http/internal/route_table.h"

namespace trpc::internal {

// Its views are into the head and the table.
struct ServerRequest {
  enum class Form : uint8_t { kCall, kEvents, kRoute, kStreamedRoute };

  // Without a table, every path is a unary method.
  static ServerRequest Of(const HttpHead& head, const HttpRouteTable* table);

  bool is_route() const { return form == Form::kRoute || form == Form::kStreamedRoute; }
  // Gives `frame` all but its kind, id and body. Sets `refusal` if a header is at fault.
  void Describe(const HttpHead& head, Frame& frame);

  Form form = Form::kCall;
  // The path and the query.
  std::string_view target{};
  std::string_view path{};
  // The method's path or the route's pattern, or empty if there is neither.
  std::string_view name{};
  const MediaType* media_type = nullptr;
  Compression compression = Compression::kNone;
  bool expects_continue = false;
  // An HttpFault, if no handler is to see the request.
  Status refusal{};
};

}  // namespace trpc::internal
