#include "trpc/runtime/net/internal/transport.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "trpc/runtime/internal/group.h"
#include "trpc/runtime/internal/last_error.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/net/internal/socket.h"

namespace trpc::internal {
namespace {

// These return a count of bytes or a negated errno. glibc's recv and send are cancellation points, which costs a
// threaded program 2% of a small call; the sanitizers, though, see only those.

ssize_t ReadSome(int socket, std::span<char> room) {
  const ssize_t size = kSanitized ? recv(socket, room.data(), room.size(), 0)
                                  : syscall(SYS_recvfrom, socket, room.data(), room.size(), 0, nullptr, nullptr);
  return size >= 0 ? size : -LastError();
}

[[gnu::noinline]] ssize_t WriteGathered(int socket, std::span<const Buffer::Slice> slices) {
  std::array<iovec, 128> pieces;
  msghdr message{};
  message.msg_iov = pieces.data();
  for (const Buffer::Slice& slice : slices.first(std::min(slices.size(), pieces.size()))) {
    pieces[message.msg_iovlen++] = {const_cast<char*>(slice.data()), slice.size()};
  }
  const ssize_t size = sendmsg(socket, &message, MSG_NOSIGNAL);
  return size >= 0 ? size : -LastError();
}

ssize_t WriteSome(int socket, std::span<const Buffer::Slice> slices) {
  if (slices.size() > 1 || kSanitized) return WriteGathered(socket, slices);
  const ssize_t size = syscall(SYS_sendto, socket, slices[0].data(), slices[0].size(), MSG_NOSIGNAL, nullptr, 0);
  return size >= 0 ? size : -LastError();
}

}  // namespace

Status Transport::Attach(Descriptor socket) {
  socket_ = std::move(socket);
  readable_ = hung_up_ = ended_ = watches_writable_ = false;
  writable_ = true;
  return slot_.group().poller()->Watch(socket_.get(), slot_);
}

Status Transport::WatchWritable() {
  if (std::exchange(watches_writable_, true)) return {};
  return slot_.group().poller()->WatchWritable(socket_.get(), slot_);
}

void Transport::Detach() {
  socket_ = {};
  EndInput();
  output_.Clear();
}

void Transport::Close() {
  Detach();
  slot_.group().timers()->Cancel(*this);
  slot_.Close();
}

void Transport::EndInput() {
  ended_ = true;
  input_.Clear();
}

Status Transport::Receive() {
  const std::span<char> room = input_.Reserve(input_.room() >= read_size_ / 4 ? 1 : read_size_);
  const ssize_t result = ReadSome(socket_.get(), room);
  if (result <= 0) [[unlikely]] {
    if (input_.empty()) input_.Clear();
    readable_ = false;
    ended_ = result == 0;
    return result == 0 || result == -EAGAIN ? Status() : NetworkError(static_cast<int>(-result));
  }
  const auto size = static_cast<size_t>(result);
  input_.Commit(size);
  // A short read has emptied a stream socket, which saves a second call. But an end of input that came with the data
  // has had its only event.
  const bool filled = size == room.size();
  readable_ = filled || hung_up_;
  // The next block fits the traffic, so that a queued small call does not keep a large block alive.
  const size_t wanted = filled ? size_t{8} * read_size_ : std::max<size_t>(size + size / 2, read_size_ / 2);
  read_size_ = static_cast<uint32_t>(std::clamp<size_t>(wanted, kSmallestRead, Buffer::kMaxBlockSize));
  return {};
}

Status Transport::Send() {
  while (!output_.empty() && writable_) {
    const ssize_t result = WriteSome(socket_.get(), output_.slices());
    if (result == -EAGAIN) {
      writable_ = false;
      return WatchWritable();
    }
    if (result < 0) return NetworkError(static_cast<int>(-result));
    output_.Skip(static_cast<size_t>(result));
  }
  if (output_.empty()) output_.Clear();
  return {};
}

void Transport::EndOutput() { shutdown(socket_.get(), SHUT_WR); }

bool Transport::Linger() {
  constexpr std::chrono::seconds kLongest(5);
  // No event reports an acknowledgement.
  constexpr std::chrono::milliseconds kPeriod(10);
  if (!socket_.valid() || !HasUndeliveredOutput(socket_) || !TakeError(socket_).ok()) return false;
  linger_until_ = std::min(linger_until_, After(kLongest));
  AlarmBy(After(kPeriod));
  return !HasPassed(linger_until_);
}

void Transport::SetAlarm(TimePoint due) {
  alarm_ = due;
  slot_.group().timers()->Set(*this, due);
}

TimePoint Transport::Fire(TimePoint /*now*/) {
  slot_.Notify(kAlarm, Lane::kInput);
  return kNever;
}

}  // namespace trpc::internal
