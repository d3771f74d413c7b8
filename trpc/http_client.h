#pragma once

// A client for any HTTP/1.1 server.

#include <string>
#include <utility>

#include "trpc/call_options.h"
#include "trpc/config/config.h"
#include "trpc/http_message.h"
#include "trpc/runtime/result.h"
#include "trpc/stream.h"
#include "trpc/stub.h"

namespace trpc {

class App;

// The bodies of a request and its response, piece by piece. Destroying it before the response has ended closes its
// connection.
class [[nodiscard]] HttpClientStream {
 public:
  // Adds to the request's body, and first waits while the server is behind. False if the request takes no more, and
  // Response() then tells why.
  bool Write(const Buffer& piece, WriteOptions options = {}) const { return stream_.Write(piece, options); }
  // Ends the request, and waits for the response's status and headers.
  Result<HttpResponse> Response(ReadOptions options = {}) const;
  // Ends the request, and waits for the next piece of the response's body. False at its end, or if status() is a
  // failure.
  [[nodiscard]] bool Read(Buffer& piece, ReadOptions options = {}) const {
    stream_.CloseWrites();
    return stream_.Read(piece, options);
  }
  Status status() const { return stream_.status(); }

 private:
  friend class HttpClient;
  explicit HttpClientStream(ClientStream<Buffer, Buffer> stream) : stream_(std::move(stream)) {}

  ClientStream<Buffer, Buffer> stream_;
};

// A cheap, copyable, thread-safe handle. Any response is a success, whatever its HTTP status, and no redirect is
// followed. A request's name for filters is its verb, and its pattern if it has parameters.
class HttpClient {
 public:
  // Sets the config's protocol.
  static Result<HttpClient> Connect(App& app, ClientConfig config);
  // From an entry with `protocol: http`.
  explicit HttpClient(Stub stub) : stub_(std::move(stub)) {}

  // Waits for the whole response. Each body may have up to max_packet_size.
  Result<HttpResponse> Send(const HttpRequest& request, const CallOptions& options = {}) const;
  Result<HttpResponse> Get(std::string path, const CallOptions& options = {}) const {
    return Send({.path = std::move(path)}, options);
  }

  // For bodies of any size. The request's body starts with `request.body`, and is chunked unless a Content-Length is
  // among its headers.
  Result<HttpClientStream> Open(const HttpRequest& request, const CallOptions& options = {}) const;

 private:
  Stub stub_;
};

}  // namespace trpc
