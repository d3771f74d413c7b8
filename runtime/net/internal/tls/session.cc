#include "trpc/runtime/net/internal/tls/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "trpc/runtime/net/address.h"
#include "trpc/runtime/net/internal/socket.h"
#include "trpc/runtime/net/internal/socket_io.h"
#include "trpc/runtime/net/internal/tls/credentials.h"
#include "trpc/runtime/net/internal/tls/describe.h"

namespace trpc::internal {
namespace {

constexpr size_t kRecordSize = SSL3_RT_MAX_PLAIN_LENGTH;
constexpr size_t kRecordOverhead = 128;
// The plaintext of one send, whose records fill one block.
constexpr size_t kBatchSize = 15 * kRecordSize;
constexpr size_t kMaxHandshakeBytes = size_t{256} << 10;
// A batch, and the alerts that a peer provokes without reading them.
constexpr size_t kMaxSealed = 2 * kBatchSize;

Status Broken(std::string cause) { return {StatusCode::kUnavailable, std::move(cause)}; }

// SSL_get_error would take whatever the application left in this thread's queue for the connection's own.
void ForgetOthersErrors() {
  if (ERR_peek_error() != 0) ERR_clear_error();
}

// In TLS 1.3 a client's handshake is over before the server has looked at its certificate.
bool RefusesCertificate(int reason) {
  constexpr std::array kAlerts = {
      SSL_AD_CERTIFICATE_REQUIRED,    SSL_AD_UNKNOWN_CA,          SSL_AD_BAD_CERTIFICATE,
      SSL_AD_CERTIFICATE_EXPIRED,     SSL_AD_CERTIFICATE_REVOKED, SSL_AD_CERTIFICATE_UNKNOWN,
      SSL_AD_UNSUPPORTED_CERTIFICATE, SSL_AD_DECRYPT_ERROR,       SSL_AD_HANDSHAKE_FAILURE};
  return std::ranges::count(kAlerts, reason - SSL_AD_REASON_OFFSET) > 0;
}

std::string_view HostOf(std::string_view authority) {
  if (authority.starts_with('[')) return authority.substr(1, authority.find_first_of("%]") - 1);
  return authority.substr(0, authority.find(':'));
}

}  // namespace

TlsSession::TlsSession(const TlsContext& context, int socket, std::string_view authority)
    : socket_(socket), is_server_(context.setup().role == TlsRole::kServer), credentials_(context.credentials()) {
  ssl_.reset(SSL_new(credentials_->native()));
  BIO* bio = ssl_ ? BIO_new(SocketMethod()) : nullptr;
  if (bio == nullptr) {
    failure_ = Broken(TakeOpenSslError());
    return;
  }
  BIO_set_data(bio, this);
  SSL_set_bio(ssl_.get(), bio, bio);
  const TlsOptions& options = context.setup().options;
  if (is_server_) {
    SSL_set_accept_state(ssl_.get());
    if (options.handshake_timeout.count() > 0) deadline_ = After(options.handshake_timeout);
    return;
  }
  SSL_set_connect_state(ssl_.get());
  if (!Expect(options.sni_name.empty() ? std::string(HostOf(authority)) : options.sni_name)) {
    ERR_clear_error();
    failure_ = Broken(fmt::format("\"{}\" is not a host name to verify; set sni_name", expected_name_));
  }
}

bool TlsSession::Expect(std::string name) {
  if (name.ends_with('.')) name.pop_back();
  expected_name_ = std::move(name);
  // OpenSSL would take these for "any name" and "any name below".
  if (expected_name_.empty() || expected_name_.starts_with('.')) return false;
  X509_VERIFY_PARAM* checks = SSL_get0_param(ssl_.get());
  // SNI has no place for an address.
  if (Address::FromIp(expected_name_, 0).ok())
    return X509_VERIFY_PARAM_set1_ip_asc(checks, expected_name_.c_str()) == 1;
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  return X509_VERIFY_PARAM_set1_host(checks, expected_name_.data(), expected_name_.size()) == 1 &&
         SSL_set_tlsext_host_name(ssl_.get(), expected_name_.c_str()) == 1;
}

// OpenSSL's own socket BIO would raise SIGPIPE, and send each record by itself.
const BIO_METHOD* TlsSession::SocketMethod() {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "trpc");
    BIO_meth_set_read_ex(method, [](BIO* bio, char* room, size_t size, size_t* read) {
      *read = static_cast<TlsSession*>(BIO_get_data(bio))->Pull({room, size});
      *read == 0 ? BIO_set_retry_read(bio) : BIO_clear_retry_flags(bio);
      return *read == 0 ? 0 : 1;
    });
    BIO_meth_set_write_ex(method, [](BIO* bio, const char* bytes, size_t size, size_t* written) {
      static_cast<TlsSession*>(BIO_get_data(bio))->Push({bytes, size});
      *written = size;
      return 1;
    });
    BIO_meth_set_ctrl(method, [](BIO* /*bio*/, int command, auto /*number*/, void* /*pointer*/) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return method;
  }();
  return kMethod;
}

size_t TlsSession::Pull(std::span<char> room) {
  if (established_ ? received_ : handshake_bytes_ > kMaxHandshakeBytes) return 0;
  const ssize_t result = ReadSome(socket_, room);
  const auto size = static_cast<size_t>(std::max<ssize_t>(result, 0));
  drained_ = size < room.size();
  received_ = size > 0;
  at_eof_ = result == 0;
  if (result < 0 && result != -EAGAIN) failure_ = NetworkError(static_cast<int>(-result));
  if (!established_) handshake_bytes_ += size;
  return size;
}

void TlsSession::Push(std::string_view record) {
  if (!send_failure_.ok()) return;
  if (sends_directly_ && sealed_.empty()) {
    const ssize_t result = WriteSome(socket_, record);
    if (result < 0 && result != -EAGAIN) send_failure_ = NetworkError(static_cast<int>(-result));
    if (result > 0) record.remove_prefix(static_cast<size_t>(result));
  }
  if (!record.empty()) sealed_.Append(record);
}

Status TlsSession::Flush() {
  while (!sealed_.empty() && send_failure_.ok()) {
    const ssize_t result = WriteSome(socket_, sealed_.slices());
    if (result == -EAGAIN) return {};
    if (result < 0) send_failure_ = NetworkError(static_cast<int>(-result));
    if (result > 0) sealed_.Skip(static_cast<size_t>(result));
  }
  sealed_.Clear();
  return send_failure_;
}

Result<bool> TlsSession::Handshake() {
  if (Status status = failure_.ok() ? Advance() : failure_; !status.ok()) {
    // Load balancers probe a port this way, which is no failure to tell anyone of.
    if (is_server_ && handshake_bytes_ == 0 && !HasPassed(deadline_)) {
      return Fail({StatusCode::kCancelled, "it left without a word"});
    }
    return Fail(Broken(fmt::format("TLS handshake: {}", status.message())).WithNotRun());
  }
  if (!established_ || blocked()) return false;
  if (is_server_) info_ = std::make_unique<TlsInfo>(DescribeHandshake(ssl_.get()));
  SSL_free_buffers(ssl_.get());
  return true;
}

Status TlsSession::Advance() {
  if (HasPassed(deadline_)) return Broken("not complete within handshake_timeout");
  if (!established_) {
    ForgetOthersErrors();
    const int result = SSL_do_handshake(ssl_.get());
    established_ = result == 1;
    if (!established_ && SSL_get_error(ssl_.get(), result) != SSL_ERROR_WANT_READ) return Explain();
    if (!failure_.ok()) return failure_;
    if (at_eof_) return Broken("the peer closed the connection; it may not speak TLS");
    if (handshake_bytes_ > kMaxHandshakeBytes) return Broken("the peer sent more than 256 KiB");
  }
  return Flush();
}

Status TlsSession::Explain() {
  const int reason = ERR_GET_REASON(ERR_peek_error());
  // A bad signature, as from another authority of the same name, puts errors of its own first.
  const bool unverified = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
  std::string cause = TakeOpenSslError();
  if (unverified) {
    const auto fault = SSL_get_verify_result(ssl_.get());
    cause = fmt::format("the {}'s certificate is refused: {}", is_server_ ? "client" : "server",
                        X509_verify_cert_error_string(fault));
    if (fault == X509_V_ERR_HOSTNAME_MISMATCH || fault == X509_V_ERR_IP_ADDRESS_MISMATCH) {
      cause += fmt::format(" (it is not for \"{}\")", expected_name_);
    }
  } else if (!established_ && (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST)) {
    cause = fmt::format("the peer does not speak TLS ({})", cause);
  } else if (reason >= SSL_AD_REASON_OFFSET) {
    cause = fmt::format("the peer refused: {}", cause);
  }
  if (!established_) return Broken(std::move(cause));
  if (!is_server_ && !confirmed_ && RefusesCertificate(reason)) return Broken("TLS handshake: " + cause).WithNotRun();
  return Broken("TLS: " + cause);
}

Status TlsSession::Fail(Status cause) {
  // The alert that tells the peer why.
  std::ignore = Flush();
  sealed_.Clear();
  return failure_ = std::move(cause);
}

Status TlsSession::Read(Buffer& input, size_t block_size) {
  if (!failure_.ok()) return failure_;
  const size_t before = input.size();
  drained_ = received_ = false;
  Decrypt(input, block_size);
  if (blocked()) [[unlikely]] {
    std::ignore = Flush();
    if (sealed_.size() > kMaxSealed) failure_ = Broken("TLS: the peer does not read the alerts that it provokes");
  }
  if (at_eof_ && !ended_) [[unlikely]] {
    // A request says where it ends. A reply may end with its connection, and so could be cut short unnoticed.
    ended_ = is_server_;
    if (!is_server_) failure_ = Broken("the server closed the connection without ending TLS");
  }
  // What came before a fault is delivered first.
  return input.size() > before ? Status() : failure_;
}

void TlsSession::Decrypt(Buffer& input, size_t block_size) {
  ForgetOthersErrors();
  for (;;) {
    const std::span<char> room = input.Reserve(input.room() >= block_size / 4 ? 1 : block_size);
    size_t size = 0;
    if (SSL_read_ex(ssl_.get(), room.data(), room.size(), &size) != 1) break;
    input.Commit(size);
    confirmed_ = true;
    if (SSL_has_pending(ssl_.get()) == 0) return;
    if (size == room.size()) block_size = std::max(block_size, kRecordSize);
  }
  const int error = SSL_get_error(ssl_.get(), 0);
  if (error == SSL_ERROR_ZERO_RETURN) {
    ended_ = true;
  } else if (error != SSL_ERROR_WANT_READ) {
    std::ignore = Fail(Explain());
  }
}

Status TlsSession::Write(Buffer& output) {
  while (!output.empty()) {
    if (!failure_.ok()) return failure_;
    if (!established_) return {};
    if (covered_ == 0) {
      if (Status status = Seal(output); !status.ok()) return Fail(std::move(status));
    }
    if (Status status = Flush(); !status.ok()) [[unlikely]] {
      if (is_server_ || confirmed_) return status;
      // A server that refuses a certificate says so before it resets the connection.
      Buffer unwanted;
      Status refusal = Read(unwanted, kRecordSize);
      return refusal.not_run() ? refusal : status;
    }
    if (blocked()) break;
    output.Skip(std::min(std::exchange(covered_, 0), output.size()));
  }
  return {};
}

// Full records whatever the slices: a long slice is encrypted from where it lies, and short ones are gathered first.
Status TlsSession::Seal(const Buffer& output) {
  covered_ = std::min(output.size(), kBatchSize);
  // A lone record goes from OpenSSL's buffer to the socket.
  sends_directly_ = covered_ <= kRecordSize;
  if (!sends_directly_) sealed_.Reserve(covered_ + (covered_ / kRecordSize + 1) * kRecordOverhead);
  ForgetOthersErrors();
  bool sound = true;
  const auto encrypt = [&](const char* bytes, size_t size) {
    size_t written = 0;
    sound = sound && SSL_write_ex(ssl_.get(), bytes, size, &written) == 1;
  };
  std::array<char, kRecordSize> gathered;
  size_t held = 0;
  size_t left = covered_;
  for (const Buffer::Slice* slice = output.slices().data(); left > 0; ++slice) {
    std::string_view piece = slice->view().substr(0, left);
    left -= piece.size();
    while (!piece.empty()) {
      size_t taken = left == 0 ? piece.size() : piece.size() / kRecordSize * kRecordSize;
      if (held == 0 && taken > 0) {
        encrypt(piece.data(), taken);
      } else {
        taken = piece.copy(gathered.data() + held, kRecordSize - held);
        held += taken;
        if (held == kRecordSize) encrypt(gathered.data(), std::exchange(held, 0));
      }
      piece.remove_prefix(taken);
    }
  }
  if (held > 0) encrypt(gathered.data(), held);
  sends_directly_ = false;
  return sound ? Status() : Explain();
}

void TlsSession::EndOutput() {
  if (!established_ || !failure_.ok() || covered_ > 0) return;
  if (!std::exchange(ending_, true)) {
    SSL_shutdown(ssl_.get());
    ERR_clear_error();
  }
  std::ignore = Flush();
}

void TlsSession::Release() {
  ssl_.reset();
  credentials_.reset();
  sealed_.Clear();
  if (failure_.ok()) failure_ = Broken("the connection is closed");
}

}  // namespace trpc::internal
