#pragma once

// What a user of TLS says and is told. See docs/tls.md.

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace trpc {

// Two PEM files, or one named twice: a certificate followed by its chain, and its unencrypted key.
struct CertificateFiles {
  friend bool operator==(const CertificateFiles&, const CertificateFiles&) = default;

  std::string cert_path{};
  std::string private_key_path{};
};

struct TlsOptions {
  bool enabled() const { return enable.value_or(false); }
  friend bool operator==(const TlsOptions&, const TlsOptions&) = default;

  // May be left unset only if nothing else asks for TLS.
  std::optional<bool> enable{};
  // A server's default certificate, or the one that a client shows when asked.
  std::string cert_path{};
  std::string private_key_path{};
  // The authorities that vouch for peers. On a client, empty means the system's.
  std::string ca_cert_path{};
  // For TLS 1.2, in OpenSSL's notation. Empty for ECDHE with AES-GCM or ChaCha20.
  std::string ciphers{};
  // Such as "TLSv1.3". Empty for 1.2 and 1.3. Older ones may be listed, and are never spoken.
  std::vector<std::string> protocols{};
  // How often the files are checked for changes. Zero is never.
  std::chrono::milliseconds reload_interval{1'000};

  // Only for servers.
  bool mutual_auth = false;
  // Each is shown to the clients that ask, by SNI, for a name that it holds.
  std::vector<CertificateFiles> sni_certificates{};
  std::string dh_param_path{};
  std::chrono::milliseconds handshake_timeout{10'000};

  // Only for clients. The name to ask for and verify, in place of the target's host.
  std::string sni_name{};
  // Whether to accept any certificate.
  bool insecure = false;
};

// What a peer's verified certificate says. Names are whole, even if they hold a NUL.
struct PeerIdentity {
  // As in RFC 2253, such as "CN=billing,O=Example".
  std::string subject{};
  std::string issuer{};
  // The subject's last, in UTF-8.
  std::string common_name{};
  // The subject alternative names. A SPIFFE id is among the URIs.
  std::vector<std::string> dns_names{};
  std::vector<std::string> uris{};
  std::vector<std::string> ip_addresses{};
  std::vector<std::string> emails{};
  std::string certificate_pem{};
};

// What a handshake settled.
struct TlsInfo {
  // Such as "TLSv1.3" and "TLS_AES_128_GCM_SHA256".
  std::string version{};
  std::string cipher{};
  // Empty if there was none.
  std::string alpn{};
  // What the client asked for by SNI. Nothing vouches for it.
  std::string server_name{};
  // On a server with `mutual_auth`.
  std::optional<PeerIdentity> peer{};
};

}  // namespace trpc
