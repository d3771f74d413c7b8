#pragma once

// Plain HTTP requests and responses, for HttpService and HttpClient. Headers that arrive have their names in lower
// case. Those that frame a message, such as Connection and Transfer-Encoding, cannot be set.

#include <string>

#include "trpc/codec/metadata.h"
#include "trpc/runtime/buffer.h"

namespace trpc {

struct HttpRequest {
  std::string verb = "GET";
  // Percent-encoded, as on the wire. A client may put a query after it, or give a pattern such as "/users/{id}".
  std::string path = "/";
  // The values of the pattern's parameters, and the query's. Neither is percent-encoded.
  Metadata parameters{};
  Metadata query{};
  Metadata headers{};
  Buffer body{};
};

struct HttpResponse {
  int status = 200;
  Metadata headers{};
  Buffer body{};
};

}  // namespace trpc
