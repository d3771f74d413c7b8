#include "trpc/runtime/net/internal/transport.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "trpc/runtime/internal/group.h"
#include "trpc/runtime/net/internal/socket.h"
#include "trpc/runtime/net/internal/socket_io.h"
#include "trpc/runtime/net/internal/tls/session.h"

namespace trpc::internal {

Transport::Transport(Group& group, IoHandler& handler) : slot_(IoSlot::Open(group, handler)) {}

Transport::~Transport() = default;

Status Transport::Attach(Descriptor socket) {
  socket_ = std::move(socket);
  tls_.reset();
  readable_ = hung_up_ = ended_ = watches_writable_ = false;
  writable_ = true;
  return slot_.group().poller()->Watch(socket_.get(), slot_);
}

Status Transport::WatchWritable() {
  if (std::exchange(watches_writable_, true)) return {};
  return slot_.group().poller()->WatchWritable(socket_.get(), slot_);
}

Result<bool> Transport::Handshake(const TlsContext* context, std::string_view authority) {
  if (context == nullptr) return true;
  if (!tls_) tls_ = std::make_unique<TlsSession>(*context, socket_.get(), authority);
  Result<bool> done = tls_->Handshake();
  if (!done.ok()) return done;
  // Data may have come with the handshake's last message.
  readable_ = *done;
  writable_ = true;
  if (!*done) AlarmBy(tls_->deadline());
  if (Status status = tls_->blocked() ? WatchWritable() : Status(); !status.ok()) return status;
  return done;
}

const TlsInfo* Transport::tls_info() const { return tls_ ? tls_->info() : nullptr; }

void Transport::Detach() {
  if (tls_) {
    // Output that is cut short must not look complete.
    if (output_.empty()) tls_->EndOutput();
    tls_->Release();
  }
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

// The next block fits the traffic, so that a queued small call does not keep a large block alive.
[[gnu::always_inline]] inline void Transport::FitReadSize(size_t size, bool filled) {
  const size_t wanted = filled ? size_t{8} * read_size_ : std::max<size_t>(size + size / 2, read_size_ / 2);
  read_size_ = static_cast<uint32_t>(std::clamp<size_t>(wanted, kSmallestRead, Buffer::kMaxBlockSize));
}

Status Transport::Receive() {
  if (tls_) return ReceiveSecurely();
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
  FitReadSize(size, filled);
  return {};
}

[[gnu::noinline]] Status Transport::ReceiveSecurely() {
  const size_t before = input_.size();
  Status status = tls_->Read(input_, read_size_);
  ended_ = tls_->ended();
  readable_ = status.ok() && (tls_->has_more() || (hung_up_ && !tls_->starved()));
  if (input_.size() > before) FitReadSize(input_.size() - before, /*filled=*/false);
  if (input_.empty()) input_.Clear();
  return status;
}

[[gnu::noinline]] Status Transport::SendSecurely() {
  Status status = writable_ ? tls_->Write(output_) : Status();
  if (output_.empty()) {
    output_.Clear();
  } else if (status.ok()) {
    writable_ = false;
    return WatchWritable();
  }
  return status;
}

Status Transport::Send() {
  if (tls_) return SendSecurely();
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

void Transport::EndOutput() {
  if (tls_) tls_->EndOutput();
  if (!tls_ || !tls_->blocked()) shutdown(socket_.get(), SHUT_WR);
}

bool Transport::Linger() {
  constexpr std::chrono::seconds kLongest(5);
  // No event reports an acknowledgement.
  constexpr std::chrono::milliseconds kPeriod(10);
  if (tls_ && tls_->ending() && tls_->blocked()) EndOutput();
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
