#pragma once

// Certificates made at test time, in a temporary folder that goes with their authority:
//
//   const Authority authority;
//   StartApp(MakeConfig(kind, {.ssl = authority.ServerOptions()}), service);  // For localhost, 127.0.0.1 and ::1.
//   ConnectTo<Greeter>(app, address, {.ssl = authority.ClientOptions()});
//   Program curl({"/usr/bin/curl", "--cacert", authority.cert_path(), ...});

#include <openssl/pem.h>

#include <chrono>
#include <string>

#include "test/trpc/config/folder.h"
#include "trpc/runtime/check.h"
#include "trpc/runtime/net/internal/tls/openssl.h"
#include "trpc/runtime/net/tls.h"

namespace trpc::test {

struct CertificateRequest {
  std::string common_name = "server";
  // In OpenSSL's notation.
  std::string alt_names = "DNS:localhost,IP:127.0.0.1,IP:::1";
  // Negative for one that has expired.
  std::chrono::seconds lifetime = std::chrono::hours(24);
  // If set, the key is encrypted.
  std::string password{};
};

class Authority {
 public:
  // A root, or with `parent` an intermediate, whose certificate then follows each that it issues.
  explicit Authority(const std::string& name = "Test CA", const Authority* parent = nullptr)
      : key_(EVP_EC_gen("P-256")), intermediate_(parent != nullptr) {
    certificate_ = (parent != nullptr ? parent : this)
                       ->Sign({.common_name = name}, key_.get(), NID_basic_constraints, "critical,CA:TRUE");
    PEM_write_bio_X509(Create(cert_path()).get(), certificate_.get());
  }

  std::string cert_path() const { return folder_.path() + "/ca.pem"; }
  const Folder& folder() const { return folder_; }

  // The files are named after the common name.
  CertificateFiles Issue(const CertificateRequest& request = {}) const {
    const std::string stem = folder_.path() + "/" + request.common_name;
    CertificateFiles files{stem + ".pem", stem + ".key"};
    const internal::Owned<EVP_PKEY> key(EVP_EC_gen("P-256"));
    const internal::Owned<BIO> chain = Create(files.cert_path);
    PEM_write_bio_X509(chain.get(), Sign(request, key.get(), NID_subject_alt_name, request.alt_names).get());
    if (intermediate_) PEM_write_bio_X509(chain.get(), certificate_.get());
    std::string password = request.password;
    PEM_write_bio_PrivateKey(Create(files.private_key_path).get(), key.get(),
                             password.empty() ? nullptr : EVP_aes_128_cbc(), nullptr, 0, nullptr, password.data());
    return files;
  }

  // With a new certificate. Setting `mutual_auth` admits this authority's clients.
  TlsOptions ServerOptions(const CertificateRequest& request = {}) const { return ClientOptions(Issue(request)); }
  // Trusts this authority, and shows `own` if asked.
  TlsOptions ClientOptions(const CertificateFiles& own = {}) const {
    return {.enable = true,
            .cert_path = own.cert_path,
            .private_key_path = own.private_key_path,
            .ca_cert_path = cert_path()};
  }

 private:
  static internal::Owned<BIO> Create(const std::string& path) {
    return internal::Owned<BIO>(BIO_new_file(path.c_str(), "w"));
  }

  internal::Owned<X509> Sign(const CertificateRequest& request, EVP_PKEY* key, int extension_id,
                             const std::string& extension_value) const {
    internal::Owned<X509> made(X509_new());
    X509_set_version(made.get(), X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(made.get()), ++serial_);
    X509_gmtime_adj(X509_getm_notBefore(made.get()), -std::chrono::seconds(std::chrono::hours(48)).count());
    X509_gmtime_adj(X509_getm_notAfter(made.get()), request.lifetime.count());
    X509_NAME_add_entry_by_txt(X509_get_subject_name(made.get()), "CN", MBSTRING_UTF8,
                               reinterpret_cast<const unsigned char*>(request.common_name.c_str()), -1, -1, 0);
    X509_set_issuer_name(made.get(), X509_get_subject_name(certificate_ ? certificate_.get() : made.get()));
    X509_set_pubkey(made.get(), key);
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, nullptr, extension_id, extension_value.c_str());
    TRPC_CHECK(extension != nullptr, extension_value.c_str());
    X509_add_ext(made.get(), extension, -1);
    X509_EXTENSION_free(extension);
    TRPC_CHECK(X509_sign(made.get(), key_.get(), EVP_sha256()) > 0, "cannot sign a certificate");
    return made;
  }

  Folder folder_;
  internal::Owned<EVP_PKEY> key_;
  internal::Owned<X509> certificate_;
  bool intermediate_;
  mutable int serial_ = 0;
};

}  // namespace trpc::test
