#include "trpc/config/internal/ssl_keys.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <functional>
#include <string>
#include <utility>

#include "trpc/config/internal/messages.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/net/internal/tls/checks.h"

namespace trpc::internal {
namespace {

// Declares keys that count only while TLS is on.
class SslKeys {
 public:
  SslKeys(Keys& keys, const TlsOptions& ssl) : keys_(keys), ssl_(ssl) {}

  template <typename T>
  Key& Add(std::string_view name, T& field, std::string_view help, Key::Hook check = {}) {
    Key& key = keys_.Add(name, field, help).IgnoredIf([&ssl = ssl_] { return !ssl.enabled(); });
    if (check) key.Check([&ssl = ssl_, check = std::move(check)] { return ssl.enabled() ? check() : Status(); });
    return key;
  }

  void AddKeyPair(std::string& cert_path, std::string& key_path, bool required, std::string_view help) {
    Add("cert_path", cert_path, help, [&cert_path, &key_path, required] {
      if (!cert_path.empty()) return CheckCertificates(cert_path);
      return required || !key_path.empty() ? Invalid("is missing; name a certificate's PEM file") : Status();
    });
    Add("private_key_path", key_path, "The certificate's key, in PEM form and not encrypted.", [&cert_path, &key_path] {
      if (cert_path.empty()) return Status();
      return key_path.empty() ? Invalid("is missing; name the PEM file of the certificate's key")
                              : CheckKeyPair({cert_path, key_path});
    });
  }

 private:
  Keys& keys_;
  const TlsOptions& ssl_;
};

void DeclareEnable(Keys& keys, TlsOptions& ssl) {
  keys.Add("enable", ssl.enable, "Whether to speak TLS, and only TLS. Required with any other key. See [TLS](tls.md).")
      .Check([&ssl] {
        if (ssl.enable || ssl == TlsOptions()) return Status();
        return Invalid(R"(is missing, though other ssl keys are set; write "enable: true", or false for plaintext)");
      });
}

void DeclarePolicy(SslKeys& keys, TlsOptions& ssl) {
  keys.Add("ciphers", ssl.ciphers, "The ciphers of TLS 1.2, in OpenSSL's notation.",
           [&ssl] { return ssl.ciphers.empty() ? Status() : CheckCiphers(ssl.ciphers); })
      .Automatic("ECDHE with AES-GCM or ChaCha20");
  keys.Add("protocols", ssl.protocols, "`TLSv1.2`, `TLSv1.3`, or by default both. Older ones are never spoken.",
           [&ssl] { return CheckTlsVersions(ssl.protocols); });
  keys.Add("reload_interval", ssl.reload_interval, "How often the files are checked for changes. 0 is never.");
}

Status CheckServerName(const std::string& name) {
  constexpr size_t kLongest = 253;
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_'; };
  const bool is_host = name.size() <= kLongest && !name.starts_with('.') && std::ranges::all_of(name, fits);
  if (is_host || Address::FromIp(name, 0).ok()) return {};
  return Invalid(Quote(name) + " is not a host name or an IP address");
}

}  // namespace

void DeclareServerSsl(Keys& keys, TlsOptions& ssl) {
  DeclareEnable(keys, ssl);
  SslKeys on(keys, ssl);
  on.AddKeyPair(ssl.cert_path, ssl.private_key_path, /*required=*/true,
                "The default certificate and then its chain, in PEM form.");
  keys.AddSections("sni_certificates", ssl.sni_certificates, [&ssl](Keys& entry, CertificateFiles& files) {
    SslKeys(entry, ssl)
        .AddKeyPair(files.cert_path, files.private_key_path, /*required=*/true,
                    "A certificate for the clients that ask for a name that it holds.");
  });
  on.Add("mutual_auth", ssl.mutual_auth,
         "Whether each client must show a certificate that `ca_cert_path` vouches for.");
  on.Add("ca_cert_path", ssl.ca_cert_path, "The authorities for `mutual_auth`, in PEM form.", [&ssl] {
      if (!ssl.mutual_auth) return Status();
      return ssl.ca_cert_path.empty() ? Invalid("is missing; mutual_auth needs the authority of the clients")
                                      : CheckCertificates(ssl.ca_cert_path);
    }).IgnoredIf([&ssl] { return !ssl.enabled() || !ssl.mutual_auth; });
  DeclarePolicy(on, ssl);
  on.Add("dh_param_path", ssl.dh_param_path, "Parameters for the DHE ciphers of TLS 1.2, in PEM form.",
         [&ssl] { return ssl.dh_param_path.empty() ? Status() : CheckDhParameters(ssl.dh_param_path); });
  on.Add("handshake_timeout", ssl.handshake_timeout, "The longest that a whole handshake may take.",
         [&ssl] { return ssl.handshake_timeout.count() > 0 ? Status() : Invalid("must be at least 1"); });
}

void DeclareClientSsl(Keys& keys, TlsOptions& ssl) {
  DeclareEnable(keys, ssl);
  SslKeys on(keys, ssl);
  on.Add("ca_cert_path", ssl.ca_cert_path, "The authorities that vouch for the server, in PEM form.",
         [&ssl] { return ssl.ca_cert_path.empty() || ssl.insecure ? Status() : CheckCertificates(ssl.ca_cert_path); })
      .Automatic("the system's")
      .IgnoredIf([&ssl] { return !ssl.enabled() || ssl.insecure; });
  on.Add("sni_name", ssl.sni_name, "The name that is asked for, and that the server's certificate must hold.", [&ssl] {
      return CheckServerName(ssl.sni_name);
    }).Automatic("the target's host");
  on.Add("insecure", ssl.insecure, "Whether to accept any certificate, and so any impostor.");
  on.AddKeyPair(ssl.cert_path, ssl.private_key_path, /*required=*/false,
                "The certificate to show a server that asks, and then its chain, in PEM form.");
  DeclarePolicy(on, ssl);
  // The server chooses them.
  keys.Ignore({"dh_param_path"});
}

}  // namespace trpc::internal
