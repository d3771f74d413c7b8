#include "trpc/runtime/net/internal/tls/credentials.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <openssl/pem.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include "trpc/runtime/check.h"
#include "trpc/runtime/net/internal/tls/checks.h"

namespace trpc::internal {
namespace {

constexpr uintmax_t kMaxFileSize = uintmax_t{16} << 20;
// Room for the records of one read. Below the size at which glibc's free tidies the heap.
constexpr size_t kReadAhead = 60'000;

Status Invalid(std::string message) { return {StatusCode::kInvalidArgument, std::move(message)}; }

Status BadFile(const std::string& path, std::string_view fault) {
  ERR_clear_error();
  return Invalid(fmt::format("\"{}\" {}", path, fault));
}

Result<Owned<BIO>> OpenFile(const std::string& path) {
  // This fails for all but a regular file, and so for a pipe, which would block.
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error == std::errc::not_supported) return BadFile(path, "is not a regular file");
  if (error) return BadFile(path, "cannot be read: " + error.message());
  if (size > kMaxFileSize) return BadFile(path, "is larger than 16 MiB");
  ERR_clear_error();
  Owned<BIO> file(BIO_new_file(path.c_str(), "re"));
  if (!file) return BadFile(path, "cannot be read: " + TakeOpenSslError());
  return file;
}

// Without a callback, OpenSSL would prompt on the terminal.
int RefusePassword(char* /*password*/, int /*size*/, int /*writing*/, void* asked) {
  *static_cast<bool*>(asked) = true;
  return -1;
}

// At least one.
Result<Owned<STACK_OF(X509)>> ReadCertificates(const std::string& path) {
  const Result<Owned<BIO>> file = OpenFile(path);
  if (!file.ok()) return file.status();
  Owned<STACK_OF(X509)> certificates(sk_X509_new_null());
  bool encrypted = false;
  while (X509* next = PEM_read_bio_X509_AUX(file->get(), nullptr, RefusePassword, &encrypted)) {
    sk_X509_push(certificates.get(), next);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return BadFile(path, "holds a damaged or unfinished certificate: " + TakeOpenSslError());
  }
  if (sk_X509_num(certificates.get()) == 0) return BadFile(path, "holds no certificate in PEM form");
  ERR_clear_error();
  return certificates;
}

Owned<SSL_CTX> NewContext() {
  Owned<SSL_CTX> context(SSL_CTX_new(TLS_method()));
  TRPC_CHECK(context != nullptr, TakeOpenSslError().c_str());
  // RSA and DH of 2048 bits, and no SHA-1.
  SSL_CTX_set_security_level(context.get(), std::max(2, SSL_CTX_get_security_level(context.get())));
  return context;
}

bool Use(SSL_CTX* context, const KeyPair& pair) {
  return SSL_CTX_use_cert_and_key(context, pair.certificate.get(), pair.key.get(), pair.chain.get(), 1) == 1;
}

Result<KeyPair> ReadKeyPair(const CertificateFiles& files) {
  Result<Owned<STACK_OF(X509)>> chain = ReadCertificates(files.cert_path);
  if (!chain.ok()) return chain.status();
  const std::string& path = files.private_key_path;
  const Result<Owned<BIO>> file = OpenFile(path);
  if (!file.ok()) return file.status();
  bool encrypted = false;
  Owned<EVP_PKEY> key(PEM_read_bio_PrivateKey(file->get(), nullptr, RefusePassword, &encrypted));
  if (encrypted) return BadFile(path, "holds an encrypted key; decrypt it with \"openssl pkey\"");
  if (!key) return BadFile(path, "holds no private key in PEM form");
  KeyPair pair{Owned<X509>(sk_X509_shift(chain->get())), *std::move(chain), std::move(key)};
  if (X509_check_private_key(pair.certificate.get(), pair.key.get()) != 1) {
    return BadFile(path, fmt::format("does not match the first certificate in \"{}\"", files.cert_path));
  }
  if (!Use(NewContext().get(), pair)) return BadFile(files.cert_path, "cannot be used: " + TakeOpenSslError());
  return pair;
}

Status SetDhParameters(SSL_CTX* context, const std::string& path) {
  const Result<Owned<BIO>> file = OpenFile(path);
  if (!file.ok()) return file.status();
  Owned<EVP_PKEY> parameters(PEM_read_bio_Parameters(file->get(), nullptr));
  if (!parameters || EVP_PKEY_is_a(parameters.get(), "DH") != 1) {
    return BadFile(path, "holds no DH parameters in PEM form");
  }
  if (SSL_CTX_set0_tmp_dh_pkey(context, parameters.get()) != 1) {
    return BadFile(path, "cannot be used: " + TakeOpenSslError());
  }
  std::ignore = parameters.release();
  return {};
}

Status SetCiphers(SSL_CTX* context, const std::string& ciphers) {
  // An anonymous cipher would get round verification, and a null one round encryption.
  if (SSL_CTX_set_cipher_list(context, ("!aNULL:!eNULL:" + ciphers).c_str()) == 1) return {};
  ERR_clear_error();
  return Invalid(fmt::format("\"{}\" names no TLS 1.2 cipher that authenticates and encrypts", ciphers));
}

Status SetVersions(SSL_CTX* context, std::span<const std::string> names) {
  constexpr std::array<std::string_view, 5> kTooOld = {"sslv2", "sslv3", "tlsv1", "tlsv1.0", "tlsv1.1"};
  bool has_1_2 = names.empty();
  bool has_1_3 = names.empty();
  for (const std::string& name : names) {
    const std::string folded = absl::AsciiStrToLower(name);
    if (folded == "tlsv1.2") {
      has_1_2 = true;
    } else if (folded == "tlsv1.3") {
      has_1_3 = true;
    } else if (std::ranges::count(kTooOld, folded) == 0) {
      return Invalid(fmt::format("\"{}\" is not TLSv1.2 or TLSv1.3", name));
    }
  }
  if (!has_1_2 && !has_1_3) return Invalid("nothing below TLS 1.2 is spoken; list TLSv1.2 or TLSv1.3");
  SSL_CTX_set_min_proto_version(context, has_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION);
  SSL_CTX_set_max_proto_version(context, has_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION);
  return {};
}

Status SetPolicy(SSL_CTX* context, const TlsOptions& options) {
  // No session is resumed, so each connection's certificates are checked against today's authorities and date.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION | SSL_OP_NO_TICKET |
                                   SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(context, 1);
  SSL_CTX_set_default_read_buffer_len(context, kReadAhead);
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
  if (Status status = SetVersions(context, options.protocols); !status.ok()) return status;
  if (!options.ciphers.empty()) return SetCiphers(context, options.ciphers);
  return SetCiphers(context, options.dh_param_path.empty() ? "ECDHE+AESGCM:ECDHE+CHACHA20"
                                                           : "ECDHE+AESGCM:ECDHE+CHACHA20:DHE+AESGCM");
}

}  // namespace

Status CheckCertificates(const std::string& path) { return ReadCertificates(path).status(); }
Status CheckKeyPair(const CertificateFiles& files) { return ReadKeyPair(files).status(); }
Status CheckDhParameters(const std::string& path) { return SetDhParameters(NewContext().get(), path); }
Status CheckCiphers(const std::string& ciphers) { return SetCiphers(NewContext().get(), ciphers); }
Status CheckTlsVersions(std::span<const std::string> names) { return SetVersions(NewContext().get(), names); }

Result<std::shared_ptr<const TlsCredentials>> TlsCredentials::Load(const TlsSetup& setup) {
  auto loaded = std::make_shared<TlsCredentials>();
  loaded->context_ = NewContext();
  for (const std::string& name : setup.alpn) {
    loaded->alpn_.push_back(static_cast<unsigned char>(name.size()));
    loaded->alpn_.insert(loaded->alpn_.end(), name.begin(), name.end());
  }
  Status status = SetPolicy(loaded->native(), setup.options);
  if (status.ok()) status = loaded->LoadKeyPairs(setup);
  if (status.ok()) status = loaded->LoadAuthorities(setup);
  if (status.ok() && setup.role == TlsRole::kServer) status = loaded->SetUpServer(setup.options);
  if (!status.ok()) return status;
  if (setup.role == TlsRole::kClient) {
    SSL_CTX_set_alpn_protos(loaded->native(), loaded->alpn_.data(), loaded->alpn_.size());
  }
  return loaded;
}

Status TlsCredentials::LoadKeyPairs(const TlsSetup& setup) {
  const TlsOptions& options = setup.options;
  if (setup.role == TlsRole::kClient && options.cert_path.empty()) return {};
  std::vector<CertificateFiles> all = options.sni_certificates;
  all.insert(all.begin(), {options.cert_path, options.private_key_path});
  for (const CertificateFiles& files : all) {
    Result<KeyPair> pair = ReadKeyPair(files);
    if (!pair.ok()) return pair.status();
    pairs_.push_back(*std::move(pair));
  }
  return Use(native(), pairs_.front()) ? Status() : BadFile(options.cert_path, "cannot be used: " + TakeOpenSslError());
}

Status TlsCredentials::LoadAuthorities(const TlsSetup& setup) const {
  const TlsOptions& options = setup.options;
  if (setup.role == TlsRole::kServer ? !options.mutual_auth : options.insecure) return {};
  SSL_CTX_set_verify(native(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  if (setup.role == TlsRole::kClient && options.ca_cert_path.empty()) {
    SSL_CTX_set_default_verify_paths(native());
    return {};
  }
  const Result<Owned<STACK_OF(X509)>> authorities = ReadCertificates(options.ca_cert_path);
  if (!authorities.ok()) return authorities.status();
  for (int i = 0; i < sk_X509_num(authorities->get()); ++i) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(native()), sk_X509_value(authorities->get(), i));
  }
  // Whatever the file holds is trusted, root or not.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(native()), X509_V_FLAG_PARTIAL_CHAIN);
  return {};
}

Status TlsCredentials::SetUpServer(const TlsOptions& options) {
  if (pairs_.size() > 1) SSL_CTX_set_cert_cb(native(), ChooseCertificate, this);
  if (!alpn_.empty()) SSL_CTX_set_alpn_select_cb(native(), ChooseProtocol, this);
  if (!options.dh_param_path.empty()) return SetDhParameters(native(), options.dh_param_path);
  SSL_CTX_set_dh_auto(native(), 1);
  return {};
}

Status TlsCredentials::CheckDates() const {
  for (const KeyPair& pair : pairs_) {
    const X509* certificate = pair.certificate.get();
    if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0) return Invalid("a certificate has expired");
    if (X509_cmp_current_time(X509_get0_notBefore(certificate)) > 0) return Invalid("a certificate is not valid yet");
  }
  return {};
}

int TlsCredentials::ChooseCertificate(SSL* ssl, void* self) {
  const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  if (name == nullptr) return 1;
  for (const unsigned int flags : {X509_CHECK_FLAG_NO_WILDCARDS, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS}) {
    bool found = false;
    // OpenSSL keeps the last for each type of key, and takes a type that the client supports.
    const std::vector<KeyPair>& pairs = static_cast<const TlsCredentials*>(self)->pairs_;
    for (size_t i = pairs.size(); i-- > 0;) {
      const KeyPair& pair = pairs[i];
      if (X509_check_host(pair.certificate.get(), name, 0, flags, nullptr) != 1) continue;
      if (!std::exchange(found, true)) SSL_certs_clear(ssl);
      if (SSL_use_cert_and_key(ssl, pair.certificate.get(), pair.key.get(), pair.chain.get(), 1) != 1) return 0;
    }
    if (found) break;
  }
  return 1;
}

// Not called for a client that offers nothing.
int TlsCredentials::ChooseProtocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* size,
                                   const unsigned char* offered, unsigned int offered_size, void* self) {
  const std::vector<unsigned char>& own = static_cast<const TlsCredentials*>(self)->alpn_;
  const int outcome =
      SSL_select_next_proto(const_cast<unsigned char**>(chosen), size, own.data(), own.size(), offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace trpc::internal
