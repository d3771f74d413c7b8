#pragma once

// Plain HTTP routes, served on `protocol: http` or `protocol: auto`.

#include <functional>
#include <string>
#include <utility>

#include "trpc/http_message.h"
#include "trpc/service.h"
#include "trpc/stream.h"

namespace trpc {

// The bodies of a request and its response, piece by piece. Valid until its handler returns.
class HttpServerStream {
 public:
  // Waits for the next piece of the request's body. False at its end, or if status() is a failure.
  [[nodiscard]] bool Read(Buffer& piece, ReadOptions options = {}) const;
  // Sends the status, the headers and the start of the body. Only once, and before any Write. With a Content-Length the
  // body must come to that length; without one it is chunked.
  bool Respond(const HttpResponse& response);
  // First waits while the client is behind. False if the response takes no more: it has failed, or is to a HEAD.
  bool Write(const Buffer& piece);
  Status status() const { return stream_.status(); }

 private:
  friend class HttpService;
  HttpServerStream(ServerContext& context, const HttpRequest& request);

  ServerContext& context_;
  ServerStream<Buffer, Buffer> stream_;
  // How long a client may stall, in each direction.
  Duration read_patience_;
  Duration write_patience_;
  bool has_body_;
  bool responded_ = false;
};

// A route is a verb and a path, such as "GET /users/{id}" or "PUT /files/{path...}", and is its calls' method(). The
// most specific route gets a request, and one for GET gets HEAD too. App::Serve reports a route that is not well
// formed.
//
// A failure that a handler returns is answered with a fitting HTTP status and a JSON body.
class HttpService final : public Service {
 public:
  using Handler = std::function<Status(ServerContext& context, const HttpRequest& request, HttpResponse& response)>;
  // `request` has no body. A failure after the response has begun breaks the connection.
  using StreamHandler =
      std::function<Status(ServerContext& context, const HttpRequest& request, HttpServerStream& stream)>;

  // `name` finds the config entry, as a proto service's name does.
  explicit HttpService(std::string name) : Service(std::move(name), {}) {}

  // Before the service is served. The request's body is read first, up to max_packet_size.
  void On(std::string route, Handler handler);
  // For bodies of any size. The handler starts as soon as the request's head has come.
  void OnStream(std::string route, StreamHandler handler);

  ServiceKind service_kind() const override { return ServiceKind::kHttpRoutes; }
};

}  // namespace trpc
