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

void Listener::Close(absl::AnyInvocable<void()> on_closed) {
  on_closed_ = std::move(on_closed);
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
  constexpr int kMostAtOnce = 128;
  if (closing_) {
    // Their clients take these for open, and may have sent one-way calls.
    Accept(SOMAXCONN);
    transport_.Close();
    on_closed_();
  } else if (Accept(kMostAtOnce)) {
    transport_.slot().Notify(kReadable, Lane::kInput);
  }
}

bool Listener::Accept(int most) {
  for (int i = 0; i < most; ++i) {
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
      return false;
    }
    // Out of descriptors or memory. The connections stay in the kernel's queue, but will have no second event.
    if (!std::exchange(failing_, true)) logger_.Warning("cannot accept for now: {}", NetworkError(error).message());
    transport_.AlarmBy(After(std::chrono::milliseconds(20)));
    return false;
  }
  return true;
}

}  // namespace trpc::internal
