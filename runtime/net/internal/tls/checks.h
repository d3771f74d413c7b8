#pragma once

// Whether each part of TlsOptions would load, so that a fault can be blamed on the option that has it.

#include <span>
#include <string>

#include "trpc/runtime/net/tls.h"
#include "trpc/runtime/status.h"

namespace trpc::internal {

Status CheckCertificates(const std::string& path);
Status CheckKeyPair(const CertificateFiles& files);
Status CheckDhParameters(const std::string& path);
Status CheckCiphers(const std::string& ciphers);
Status CheckTlsVersions(std::span<const std::string> names);

}  // namespace trpc::internal
