#include "trpc/ctl/load/connection.h"

#include <poll.h>
#include <spdlog/logger.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "trpc/ctl/load/echo_codec.h"
#include "trpc/runtime/net/internal/socket.h"
#include "trpc/runtime/net/internal/socket_io.h"
#include "trpc/runtime/net/internal/tls/session.h"

namespace trpc::ctl {
namespace {

constexpr size_t kReadSize = 60'000;

}  // namespace

Result<Route> Route::Find(const Target& target) {
  Result<std::vector<Address>> addresses = Address::Resolve(target.address);
  if (!addresses.ok()) return Status(StatusCode::kUnavailable, std::string(addresses.status().message()));
  // Without a sink: its one warning is of --insecure, which the user has just typed.
  const Logger silent(std::make_shared<spdlog::logger>("tls"));
  auto tls = internal::TlsContexts(silent).Open(internal::TlsRole::kClient, target.tls, target.protocol->alpn_names());
  if (!tls.ok()) return Invalid(std::string(tls.status().message()));
  return Route{.target = &target, .addresses = *std::move(addresses), .tls = *std::move(tls)};
}

Connection::Connection(const Route& route, bool echoes) : route_(route), echoes_(echoes) {}
Connection::Connection(Connection&&) noexcept = default;
Connection::~Connection() = default;

Status Connection::OpenAndWait() {
  for (address_ = 0;; ++address_) {
    const TimePoint deadline = After(route_.target->timeout);
    Status status = Reopen();
    while (status.ok() && (status = Establish()).ok() && !established()) status = Wait(deadline);
    if (status.ok()) return status;
    if (address_ + 1 == route_.addresses.size()) {
      return {StatusCode::kUnavailable,
              fmt::format("connect to {}: {}", route_.addresses[address_].ToString(), status.message())};
    }
  }
}

Status Connection::Reopen() {
  Close();
  Result<internal::Descriptor> socket = internal::BeginConnect(route_.addresses[address_]);
  if (!socket.ok()) return std::move(socket).status();
  socket_ = *std::move(socket);
  const Target& target = *route_.target;
  // The size of replies is the user's business.
  codec_ = target.protocol->NewClientCodec({.max_frame_size = INT32_MAX,
                                            .stream_window = kStreamWindow,
                                            .authority = target.address,
                                            .secure = route_.tls != nullptr});
  if (echoes_ && target.protocol->exchanges_messages()) codec_ = std::make_unique<EchoCodec>(std::move(codec_));
  phase_ = Phase::kConnecting;
  blocked_ = true;
  return {};
}

Status Connection::Establish() {
  if (phase_ == Phase::kConnecting) {
    const Result<bool> connected = internal::IsConnected(socket_);
    if (!connected.ok() || !*connected) return connected.status();
    phase_ = Phase::kHandshaking;
    if (route_.tls) tls_ = std::make_unique<internal::TlsSession>(*route_.tls, socket(), route_.target->address);
  }
  const Result<bool> done = tls_ ? tls_->Handshake() : Result<bool>(true);
  blocked_ = tls_ && tls_->blocked();
  if (done.ok() && *done) phase_ = Phase::kEstablished;
  return done.status();
}

void Connection::Close() {
  tls_.reset();
  socket_ = {};
  input_.Clear();
  output_.Clear();
  phase_ = Phase::kClosed;
  blocked_ = false;
}

Status Connection::EndInput() {
  codec_->EndInput();
  return {StatusCode::kUnavailable, "the server closed the connection"};
}

Status Connection::Receive() {
  if (tls_) {
    Status status = tls_->Read(input_, kReadSize);
    return status.ok() && tls_->ended() ? EndInput() : std::move(status);
  }
  // The rest of a long reply goes into what is left of the block, and then into ever larger ones.
  const ssize_t size = internal::ReadSome(socket(), input_.Reserve(input_.empty() ? kReadSize : 4'000));
  if (size == 0) return EndInput();
  if (size < 0) return size == -EAGAIN ? Status() : internal::NetworkError(static_cast<int>(-size));
  input_.Commit(static_cast<size_t>(size));
  return {};
}

Status Connection::Send() {
  codec_->Flush(output_);
  if (tls_) {
    Status status = tls_->Write(output_);
    blocked_ = !output_.empty() || tls_->blocked();
    return status;
  }
  while (!output_.empty()) {
    const ssize_t size = internal::WriteSome(socket(), output_.slices());
    if (size == -EAGAIN) break;
    if (size < 0) return internal::NetworkError(static_cast<int>(-size));
    output_.Skip(static_cast<size_t>(size));
  }
  blocked_ = !output_.empty();
  return {};
}

Status Connection::Wait(TimePoint deadline) const {
  const int64_t left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
  if (left <= 0) return {StatusCode::kDeadlineExceeded, "no answer within --timeout"};
  pollfd watched{.fd = socket(), .events = static_cast<int16_t>(POLLIN | (blocked_ ? POLLOUT : 0)), .revents = 0};
  poll(&watched, 1, static_cast<int>(std::min<int64_t>(left, INT32_MAX)));
  return {};
}

Status Connection::Exchange(TimePoint deadline) {
  Status status = Send();
  if (status.ok()) status = Wait(deadline);
  return status.ok() ? Receive() : std::move(status);
}

}  // namespace trpc::ctl
