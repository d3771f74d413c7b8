#pragma once

// These return a count of bytes or a negated errno, and raise no SIGPIPE. glibc's recv and send are cancellation
// points, which costs a threaded program 2% of a small call; the sanitizers, though, see only those.

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "trpc/runtime/buffer.h"
#include "trpc/runtime/internal/last_error.h"
#include "trpc/runtime/internal/sanitizers.h"

namespace trpc::internal {

inline ssize_t ReadSome(int socket, std::span<char> room) {
  const ssize_t size = kSanitized ? recv(socket, room.data(), room.size(), 0)
                                  : syscall(SYS_recvfrom, socket, room.data(), room.size(), 0, nullptr, nullptr);
  return size >= 0 ? size : -LastError();
}

inline ssize_t WriteSome(int socket, std::string_view bytes) {
  const ssize_t size = kSanitized ? send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL)
                                  : syscall(SYS_sendto, socket, bytes.data(), bytes.size(), MSG_NOSIGNAL, nullptr, 0);
  return size >= 0 ? size : -LastError();
}

[[gnu::noinline]] inline ssize_t WriteGathered(int socket, std::span<const Buffer::Slice> slices) {
  std::array<iovec, 128> pieces;
  msghdr message{};
  message.msg_iov = pieces.data();
  for (const Buffer::Slice& slice : slices.first(std::min(slices.size(), pieces.size()))) {
    pieces[message.msg_iovlen++] = {const_cast<char*>(slice.data()), slice.size()};
  }
  const ssize_t size = sendmsg(socket, &message, MSG_NOSIGNAL);
  return size >= 0 ? size : -LastError();
}

inline ssize_t WriteSome(int socket, std::span<const Buffer::Slice> slices) {
  return slices.size() > 1 ? WriteGathered(socket, slices) : WriteSome(socket, slices[0].view());
}

}  // namespace trpc::internal
