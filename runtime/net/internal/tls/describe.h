#pragma once

#include <openssl/types.h>

#include "trpc/runtime/net/tls.h"

namespace trpc::internal {

// Of a server's end, once its handshake has succeeded.
TlsInfo DescribeHandshake(const SSL* ssl);

}  // namespace trpc::internal
