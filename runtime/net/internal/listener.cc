#include "trpc/runtime/net/internal/listener.h"

#include <sys/socket.h>

#include <cerrno>
#include <utility>

#include "trpc/runtime/net/internal/socket.h"

namespace trpc::internal {

Listener::Listener(Group& group, Descriptor socket, Logger logger, OnAccept on_accept)
    : transport_(group, *this),
      unattached_(std::move(socket)),
      logger_(std::move(logger)),
      on_accept_(std::move(on_accept)) {
  transport_.slot().Queue(Lane::kInput);
}

void Listener::Close() {
  closing_ = true;
  transport_.slot().Notify(kNotice, Lane::kInput);
}

void Listener::OnEvents(uint32_t events) {
  transport_.Note(events);
  if (unattached_.valid()) {
    if (const Status status = transport_.Attach(std::move(unattached_)); !status.ok()) {
      logger_.Error("cannot accept connections: {}", status.message());
    }
  }
  // Connections that the kernel has already accepted get an answer, even when closing.
  const bool closing = closing_;
  AcceptSome();
  if (closing) transport_.Close();
}

void Listener::AcceptSome() {
  constexpr int kMostAtOnce = 128;
  for (int i = 0; i < kMostAtOnce; ++i) {
    sockaddr_storage native{};
    socklen_t size = sizeof native;
    auto* peer = reinterpret_cast<sockaddr*>(&native);
    Descriptor socket(accept4(transport_.socket().get(), peer, &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket.valid()) {
      on_accept_(std::move(socket), Address(peer, size));
      continue;
    }
    const int error = errno;
    if (error == ECONNABORTED) continue;
    if (error == EAGAIN) {
      failing_ = false;
      return;
    }
    // Out of descriptors or memory. The connections stay in the kernel's queue, but will have no second event.
    if (!std::exchange(failing_, true)) logger_.Warning("cannot accept for now: {}", NetworkError(error).message());
    return transport_.AlarmBy(After(std::chrono::milliseconds(20)));
  }
  transport_.slot().Notify(kReadable, Lane::kInput);
}

}  // namespace trpc::internal
