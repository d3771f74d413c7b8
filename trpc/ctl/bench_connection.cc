#include "trpc/ctl/bench_connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace trpc::internal {

Result<Descriptor> BenchConnection::Connect(std::span<const Address> addresses, Duration timeout) {
  const int64_t microseconds = std::chrono::ceil<std::chrono::microseconds>(timeout).count();
  const timeval limit{.tv_sec = microseconds / 1'000'000, .tv_usec = microseconds % 1'000'000};
  const int on = 1;
  Status status(StatusCode::kUnavailable, "the target has no address");
  for (const Address& address : addresses) {
    Descriptor socket(::socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (socket.valid() && setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
        (address.family() == AF_UNIX || setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0) &&
        connect(socket.get(), address.data(), address.size()) == 0) {
      return socket;
    }
    // These are how a TCP and a Unix socket say that SO_SNDTIMEO ran out.
    const int error = errno == EINPROGRESS || errno == EAGAIN ? ETIMEDOUT : errno;
    status = Status::FromErrno(StatusCode::kUnavailable, "connect to " + address.ToString(), error);
  }
  return status;
}

Status BenchConnection::Receive() {
  // The rest of a long reply goes into what is left of the block, and then into ever larger ones.
  const std::span<char> room = input.Reserve(input.empty() ? 60'000 : 4'000);
  const ssize_t size = recv(socket.get(), room.data(), room.size(), MSG_DONTWAIT);
  if (size == 0) return {StatusCode::kUnavailable, "the server closed the connection"};
  if (size < 0) return errno == EAGAIN ? Status() : Status::FromErrno(StatusCode::kUnavailable, "receive", errno);
  input.Commit(static_cast<size_t>(size));
  return {};
}

Status BenchConnection::Send() {
  while (!output.empty()) {
    std::array<iovec, 128> pieces;
    const auto slices = output.slices().first(std::min(output.slices().size(), pieces.size()));
    size_t offered = 0;
    for (size_t i = 0; i < slices.size(); ++i) {
      pieces[i] = {const_cast<char*>(slices[i].data()), slices[i].size()};
      offered += slices[i].size();
    }
    msghdr message{};
    message.msg_iov = pieces.data();
    message.msg_iovlen = slices.size();
    constexpr int kFlags = MSG_DONTWAIT | MSG_NOSIGNAL;
    const ssize_t sent = slices.size() == 1 ? send(socket.get(), slices[0].data(), offered, kFlags)
                                            : sendmsg(socket.get(), &message, kFlags);
    if (sent < 0) return errno == EAGAIN ? Status() : Status::FromErrno(StatusCode::kUnavailable, "send", errno);
    output.Skip(static_cast<size_t>(sent));
    if (static_cast<size_t>(sent) < offered) break;
  }
  return {};
}

}  // namespace trpc::internal
