#include "test/robustness/socket_faults.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdarg>
#include <initializer_list>
#include <mutex>
#include <optional>
#include <random>
#include <span>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, google-runtime-int): the linker's names.
extern "C" {
int __real_accept4(int socket, sockaddr* address, socklen_t* size, int flags);
int __real_close(int descriptor);
int __real_epoll_ctl(int epoll, int operation, int descriptor, epoll_event* event);
ssize_t __real_recv(int socket, void* bytes, size_t size, int flags);
ssize_t __real_sendmsg(int socket, const msghdr* message, int flags);
int __real_socket(int family, int type, int protocol);
long __real_syscall(long number, ...);
}

namespace trpc::test {
namespace {

struct Watch {
  int epoll = -1;
  epoll_event event{};
};

// One lock for all of it: what matters here is what happens, and not how fast.
struct State {
  std::mutex mutex;
  SocketFaults faults;
  InjectedFaults counts;
  std::minstd_rand random;
  // By descriptor. The others are a test's own.
  std::array<Watch, 4096> watches;
};
State state;

Watch* WatchOf(int descriptor) {
  const auto index = static_cast<size_t>(descriptor);
  return index < state.watches.size() ? &state.watches[index] : nullptr;
}

bool Fails(uint64_t weight, std::initializer_list<int> errors) {
  if (state.random() % 1'000'000 >= weight * state.faults.failures_per_million) return false;
  ++state.counts.failures;
  errno = std::data(errors)[state.random() % errors.size()];
  return true;
}

bool SetupFails(std::initializer_list<int> errors) {
  const std::lock_guard lock(state.mutex);
  return Fails(100, errors);
}

// Calls `move` with at most `size`. After holding bytes back it raises a new edge, as their late arrival would.
template <typename Move>
ssize_t Transfer(int socket, size_t size, std::initializer_list<int> errors, Move move) {
  std::optional<Watch> rearm;
  {
    const std::lock_guard lock(state.mutex);
    const Watch* watch = WatchOf(socket);
    if (watch != nullptr && watch->epoll >= 0 && size > 0) {
      if (Fails(1, errors)) return -1;
      if (state.random() % 1000 < state.faults.short_per_mille) {
        ++state.counts.short_transfers;
        size = state.random() % std::min(size, size_t{4} << state.random() % 14);
        rearm = *watch;
      }
    }
  }
  if (!rearm) return move(size);
  const ssize_t moved = size > 0 ? move(size) : -1;
  const int error = size > 0 ? errno : EAGAIN;
  __real_epoll_ctl(rearm->epoll, EPOLL_CTL_MOD, socket, &rearm->event);
  errno = error;
  return moved;
}

}  // namespace

void InjectSocketFaults(const SocketFaults& faults) {
  const std::lock_guard lock(state.mutex);
  state.faults = faults;
  state.random.seed(faults.seed);
}

InjectedFaults CountInjectedFaults() {
  const std::lock_guard lock(state.mutex);
  return state.counts;
}

extern "C" {

int __wrap_epoll_ctl(int epoll, int operation, int descriptor, epoll_event* event) {
  int listens = 0;
  socklen_t size = sizeof listens;
  const bool is_connection = getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens == 0;
  const std::lock_guard lock(state.mutex);
  if (Watch* watch = WatchOf(descriptor); watch != nullptr && is_connection && event != nullptr) {
    if (Fails(100, {ENOMEM, ENOSPC})) return -1;
    *watch = {epoll, *event};
  }
  return __real_epoll_ctl(epoll, operation, descriptor, event);
}

int __wrap_close(int descriptor) {
  {
    const std::lock_guard lock(state.mutex);
    if (Watch* watch = WatchOf(descriptor)) *watch = {};
  }
  return __real_close(descriptor);
}

int __wrap_socket(int family, int type, int protocol) {
  if ((type & SOCK_NONBLOCK) != 0 && SetupFails({EMFILE, ENOBUFS})) return -1;
  return __real_socket(family, type, protocol);
}

int __wrap_accept4(int socket, sockaddr* address, socklen_t* size, int flags) {
  if ((flags & SOCK_NONBLOCK) != 0 && SetupFails({EMFILE, ENOMEM, ECONNABORTED})) return -1;
  return __real_accept4(socket, address, size, flags);
}

ssize_t __wrap_recv(int socket, void* bytes, size_t size, int flags) {
  return Transfer(socket, size, {ECONNRESET, ETIMEDOUT, ENOMEM},
                  [&](size_t allowed) { return __real_recv(socket, bytes, allowed, flags); });
}

ssize_t __wrap_sendmsg(int socket, const msghdr* message, int flags) {
  const std::span<const iovec> pieces(message->msg_iov, message->msg_iovlen);
  size_t size = 0;
  for (const iovec& piece : pieces) size += piece.iov_len;
  return Transfer(socket, size, {ECONNRESET, EPIPE, ENOBUFS}, [&](size_t allowed) {
    std::vector<iovec> cut(pieces.begin(), pieces.end());
    for (iovec& piece : cut) {
      piece.iov_len = std::min(piece.iov_len, allowed);
      allowed -= piece.iov_len;
    }
    msghdr shorter = *message;
    shorter.msg_iov = cut.data();
    return __real_sendmsg(socket, &shorter, flags);
  });
}

ssize_t __wrap_send(int socket, const void* bytes, size_t size, int flags) {
  iovec piece{const_cast<void*>(bytes), size};
  msghdr message{};
  message.msg_iov = &piece;
  message.msg_iovlen = 1;
  return __wrap_sendmsg(socket, &message, flags);
}

// As in libc, it reads six arguments however many there are.
[[gnu::no_sanitize_address]] long __wrap_syscall(long number, ...) {
  std::array<long, 6> a{};
  va_list list;
  va_start(list, number);
  for (long& argument : a) argument = va_arg(list, long);
  va_end(list);
  if (number != SYS_recvfrom && number != SYS_sendto) return __real_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  const auto socket = static_cast<int>(a[0]);
  auto* const bytes = std::bit_cast<void*>(a[1]);
  const auto size = static_cast<size_t>(a[2]);
  const auto flags = static_cast<int>(a[3]);
  return number == SYS_recvfrom ? __wrap_recv(socket, bytes, size, flags) : __wrap_send(socket, bytes, size, flags);
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, google-runtime-int)

}  // namespace trpc::test
