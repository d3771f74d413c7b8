#pragma once

// The `ssl` blocks. Their checks read the files, so that a bad one is blamed on its key and line.

#include "trpc/config/keys.h"
#include "trpc/runtime/net/tls.h"

namespace trpc::internal {

void DeclareServerSsl(Keys& keys, TlsOptions& ssl);
void DeclareClientSsl(Keys& keys, TlsOptions& ssl);

}  // namespace trpc::internal
