#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/runtime/net/internal/tls/context.h"
#include "trpc/runtime/net/internal/tls/openssl.h"

namespace trpc::internal {

struct KeyPair {
  Owned<X509> certificate;
  Owned<STACK_OF(X509)> chain;
  Owned<EVP_PKEY> key;
};

// One reading of an entry's files. It never changes, and lives as long as a connection that began with it.
class TlsCredentials {
 public:
  static Result<std::shared_ptr<const TlsCredentials>> Load(const TlsSetup& setup);

  SSL_CTX* native() const { return context_.get(); }
  // Fails if a certificate of its own has expired or is not valid yet.
  Status CheckDates() const;

 private:
  Status LoadKeyPairs(const TlsSetup& setup);
  Status LoadAuthorities(const TlsSetup& setup) const;
  Status SetUpServer(const TlsOptions& options);
  static int ChooseCertificate(SSL* ssl, void* self);
  static int ChooseProtocol(SSL* ssl, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                            unsigned int offered_size, void* self);

  Owned<SSL_CTX> context_;
  std::vector<KeyPair> pairs_;       // The default comes first.
  std::vector<unsigned char> alpn_;  // Each name after its length.
};

}  // namespace trpc::internal
