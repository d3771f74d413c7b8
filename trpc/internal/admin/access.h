#pragma once

// Who may ask the admin port for what.
//
// A browser lets any site's page send requests here, and lets the page read the replies if the site points its own
// name at this address. So a request must name this server as only its real users would, and must not come from
// another origin. There are no cookies, so a browser adds no credential by itself.

#include <absl/functional/function_ref.h>

#include <cstdint>

#include "trpc/codec/metadata.h"
#include "trpc/config/admin.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/status.h"

namespace trpc::internal {

enum class Exposure : uint8_t {
  // The page holds no data, and is where a user types the token. Other sites may link to it.
  kPage,
  // For orchestrators and load balancers, which have no token.
  kProbe,
  // Needs the token, if there is one.
  kMetrics,
  // The same, and without one is only for this host and for holders of a client certificate.
  kPrivate,
};

struct Visitor {
  const Address& peer;
  // With their names in lower case.
  const Metadata& headers;
  bool has_certificate = false;
};

inline bool HasToken(const AdminConfig& config) { return !config.token.empty() || !config.token_file.empty(); }

// `check_token` is called only if the config has one.
Status CheckAccess(const AdminConfig& config, const Visitor& visitor, Exposure exposure,
                   absl::FunctionRef<Status()> check_token);

}  // namespace trpc::internal
