#include "trpc/runtime/net/internal/tls/describe.h"

#include <arpa/inet.h>
#include <openssl/pem.h>

#include <array>

#include "trpc/runtime/net/internal/tls/openssl.h"

namespace trpc::internal {
namespace {

std::string Text(const unsigned char* bytes, size_t size) { return {bytes, bytes + size}; }
std::string Text(const ASN1_STRING* text) { return Text(ASN1_STRING_get0_data(text), ASN1_STRING_length(text)); }

template <typename Print>
std::string Printed(Print print) {
  const Owned<BIO> memory(BIO_new(BIO_s_mem()));
  print(memory.get());
  std::string text(BIO_ctrl_pending(memory.get()), '\0');
  BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

std::string NameText(const X509_NAME* name) {
  return Printed([name](BIO* out) { X509_NAME_print_ex(out, name, 0, XN_FLAG_RFC2253); });
}

std::string CommonName(const X509_NAME* name) {
  for (int i = X509_NAME_entry_count(name); i-- > 0;) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(name, i);
    if (OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)) != NID_commonName) continue;
    unsigned char* bytes = nullptr;
    const int size = ASN1_STRING_to_UTF8(&bytes, X509_NAME_ENTRY_get_data(entry));
    std::string text = size > 0 ? Text(bytes, size) : "";
    OPENSSL_free(bytes);
    return text;
  }
  return "";
}

void AddIpAddress(const std::string& bytes, std::vector<std::string>& addresses) {
  if (bytes.size() != sizeof(in_addr) && bytes.size() != sizeof(in6_addr)) return;
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(bytes.size() == sizeof(in_addr) ? AF_INET : AF_INET6, bytes.data(), text.data(), text.size());
  addresses.emplace_back(text.data());
}

PeerIdentity Identify(const X509* certificate) {
  PeerIdentity peer{.subject = NameText(X509_get_subject_name(certificate)),
                    .issuer = NameText(X509_get_issuer_name(certificate)),
                    .common_name = CommonName(X509_get_subject_name(certificate)),
                    .certificate_pem = Printed([certificate](BIO* out) { PEM_write_bio_X509(out, certificate); })};
  const Owned<GENERAL_NAMES> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const auto* value =
        static_cast<ASN1_STRING*>(GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type));
    if (type == GEN_DNS) peer.dns_names.push_back(Text(value));
    if (type == GEN_URI) peer.uris.push_back(Text(value));
    if (type == GEN_EMAIL) peer.emails.push_back(Text(value));
    if (type == GEN_IPADD) AddIpAddress(Text(value), peer.ip_addresses);
  }
  return peer;
}

}  // namespace

TlsInfo DescribeHandshake(const SSL* ssl) {
  const unsigned char* alpn = nullptr;
  unsigned int alpn_size = 0;
  SSL_get0_alpn_selected(ssl, &alpn, &alpn_size);
  TlsInfo info{.version = SSL_get_version(ssl), .cipher = SSL_get_cipher_name(ssl), .alpn = Text(alpn, alpn_size)};
  if (const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name)) info.server_name = name;
  if (const X509* certificate = SSL_get0_peer_certificate(ssl)) info.peer = Identify(certificate);
  ERR_clear_error();
  return info;
}

}  // namespace trpc::internal
