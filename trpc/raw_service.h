#pragma once

#include <string>
#include <utility>

#include "trpc/service.h"

namespace trpc {

// A service whose handlers take and give bodies as they are on the wire: unparsed, uncopied and still compressed.
class RawService final : public Service {
 public:
  // `name` finds the config entry, as a proto service's name does.
  explicit RawService(std::string name) : Service(std::move(name), {}) {}

  // Before the service is served.
  void On(std::string method, Method::RawHandler handler) {
    AddServiceMethod({.path = std::move(method), .handler = std::move(handler)});
  }
  // A stream's messages are given and taken uncompressed.
  void OnStream(std::string method, CallShape shape, Method::RawStreamHandler handler) {
    AddServiceMethod(Method::OfRawStream(std::move(method), shape, std::move(handler)));
  }
  // For every method that has no other handler on the same entry.
  void OnAny(Method::RawHandler handler) { On(Method::kAnyCall, std::move(handler)); }
  // The same for streams of any shape. gRPC does not say whether a call is one, so there it gets the unary calls too.
  void OnAnyStream(Method::RawStreamHandler handler) {
    OnStream(Method::kAnyStream, CallShape::kBidiStream, std::move(handler));
  }
};

}  // namespace trpc
