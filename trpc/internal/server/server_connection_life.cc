// How a server connection opens, keeps time and closes.

#include <algorithm>
#include <utility>

#include "trpc/internal/limit.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/server/server_connection.h"
#include "trpc/runtime/net/internal/socket.h"
#include "trpc/runtime/spawn.h"

namespace trpc::internal {

void ServerConnection::Start() {
  self_ = shared_from_this();
  transport_.slot().Queue(Lane::kInput);
}

Status ServerConnection::Open() {
  if (unattached_.valid()) {
    if (Status status = transport_.Attach(std::move(unattached_)); !status.ok()) return status;
  }
  const Result<bool> ready = transport_.Handshake(server_.tls());
  if (!ready.ok()) {
    if (ready.status().code() != StatusCode::kCancelled) server_.Complain(peer_, ready.status().message());
    return {StatusCode::kAborted, std::string(ready.status().message())};
  }
  opened_ = *ready;
  if (!opened_) return {};
  active_ = Clock::now();
  if (const auto interval = server_.config().heartbeat_interval; interval.count() > 0) {
    next_heartbeat_ = active_ + interval;
  }
  if (server_.has_hooks()) {
    opening_ = true;
    Spawn(handlers(), [self = self_] {
      self->server_.RunHooks(&ServeOptions::on_open, Connection(self));
      self->opening_ = false;
      self->Notify();
    });
  }
  if (codec_->state().in_head) TimeHead();
  return CheckTimes();
}

bool ServerConnection::Identify() {
  protocol_ = server_.protocol().Identify(transport_.input());
  if (protocol_ == nullptr) return false;
  if (protocol_ == &server_.protocol()) return true;
  codec_ = server_.NewCodec(*protocol_);
  if (!protocol_->has_heartbeat()) next_heartbeat_ = kNever;
  if (told_drain_) codec_->Drain();
  return true;
}

void ServerConnection::TimeHead() {
  if (head_due_ == kNever) head_due_ = After(kLongestHead);
  transport_.AlarmBy(head_due_);
}

Status ServerConnection::CheckTimes() {
  const ServiceConfig& config = server_.config();
  const TimePoint now = Clock::now();
  if (now >= next_heartbeat_) {
    // The answer to the last one may be among what is unread.
    const bool unheard = !exchanges_messages_ && (transport_.readable() || undecoded_);
    if (transport_.output().empty() && !unheard) codec_->EncodeHeartbeat(transport_.output());
    next_heartbeat_ = now + config.heartbeat_interval;
  }
  transport_.AlarmBy(next_heartbeat_);
  if (config.idle_time.count() > 0) {
    // The server's own slowness is not the peer's idleness, but calls that wait for the peer to read are.
    if (!WaitsForPeer() || opening_) active_ = now;
    // Activity is noted on the coarse clock, which may be a tick behind.
    const TimePoint idle_at = active_ + config.idle_time + std::chrono::milliseconds(10);
    if (now >= idle_at) return TimedOut("it was idle for idle_time");
    transport_.AlarmBy(idle_at);
  }
  if (now >= head_due_) {
    if (MayRead()) return TimedOut("it did not finish a greeting or a request's head in time");
    // It is the server that has stopped reading.
    head_due_ = now + kLongestHead;
  }
  transport_.AlarmBy(head_due_);
  if (holds_others_since_ != kNever) {
    constexpr std::chrono::seconds kLongestHoldUp(2);
    if (now >= holds_others_since_ + kLongestHoldUp) {
      server_.Complain(peer_, "it does not read its replies, and other connections' calls wait behind its own");
      return {StatusCode::kResourceExhausted, "it does not read its replies"};
    }
    transport_.AlarmBy(holds_others_since_ + kLongestHoldUp);
  }
  return {};
}

Status ServerConnection::TimedOut(std::string cause) {
  codec_->EncodeTimeout(transport_.output());
  std::ignore = transport_.Send();
  return {StatusCode::kDeadlineExceeded, std::move(cause)};
}

void ServerConnection::RequestClose() {
  close_requested_ = true;
  if (const Visit visit(*this); visit.open()) Notify();
}

bool ServerConnection::TellCodec(bool draining) {
  const bool drains = draining && !std::exchange(told_drain_, true);
  if (drains) codec_->Drain();
  const bool ends = transport_.ended() && !undecoded_ && !std::exchange(told_end_, true);
  if (ends && !faulted_) codec_->EndInput();
  if (ends && streams() != nullptr) streams()->EndInput();
  if (drains || ends) Notify();
  return drains || ends;
}

bool ServerConnection::IsDone() {
  const Server::Phase phase = server_.phase();
  if (phase == Server::Phase::kAborting) return true;
  if (!opened_) return phase != Server::Phase::kServing;
  if (phase != Server::Phase::kServing || transport_.ended()) [[unlikely]] {
    if (TellCodec(phase == Server::Phase::kDraining)) return false;
  }
  if (calls_ > 0 || !transport_.output().empty() || opening_) return false;
  const CodecState& codec = codec_->state();
  if (codec.retiring && !codec.has_frames && !codec.holds_output) {
    return !codec.drops_input || transport_.ended() || phase != Server::Phase::kServing || HasDroppedEnough();
  }
  if (transport_.ended()) return !undecoded_;
  if (codec.holds_output) return false;
  return phase != Server::Phase::kServing && !undecoded_ && !transport_.readable() && TakeLeave();
}

bool ServerConnection::TakeLeave() {
  // Without a goodbye, a call that crossed the close would fail with no way to know whether it ran. So a busy client
  // has a moment in which its calls are refused instead.
  constexpr std::chrono::milliseconds kQuiet(30);
  const TimePoint close_at = std::min(active_ + kQuiet, server_.close_by());
  const bool quiet = HasPassed(close_at);
  transport_.AlarmBy(quiet ? server_.close_by() : close_at);
  // The notice to drain may overtake the event for input that came before it.
  if (!quiet || (!HasPassed(server_.close_by()) && HasUnreadInput(transport_.socket()))) return false;
  codec_->EncodeGoodbye(transport_.output());
  std::ignore = transport_.Send();
  return true;
}

bool ServerConnection::HasDroppedEnough() {
  constexpr std::chrono::seconds kLongestDrop(5);
  TimePoint& until = extras().drop_until;
  if (until == kNever) {
    until = After(kLongestDrop);
    transport_.EndOutput();
  }
  transport_.AlarmBy(until);
  return HasPassed(until);
}

void ServerConnection::Close(const Status& cause) {
  if (!cause.ok()) server_.logger().Debug("closing the connection from {}: {}", peer_.ToString(), cause.message());
  closed_ = true;
  lost_ = cause.code() == StatusCode::kUnavailable;
  if (lost_) {
    transport_.output().Clear();
    transport_.Note(kReadable | kHangup);
  } else if (cause.ok() && transport_.Linger()) {
    transport_.EndOutput();
  } else {
    transport_.Detach();
  }
  // Stopping runs callbacks, which are user code.
  if (calls_ > 0) Spawn(handlers(), [source = cancellation_]() mutable { source.request_stop(); });
  CancelAll();
}

void ServerConnection::Finish() {
  transport_.Close();
  codec_.reset();
  extras_.reset();
  account_.reset();
  arrivals_.reset();
  queues_.handlers.reset();
  queues_.finding_keys.reset();
  const std::shared_ptr<ServerConnection> self = std::move(self_);
  if (!opened_ || (!server_.has_hooks() && !application_state_.has_value())) {
    server_.Forget(*this);
    return;
  }
  Spawn(handlers(), [self] {
    self->server_.RunHooks(&ServeOptions::on_close, Connection(self));
    self->application_state_.reset();
    self->server_.Forget(*self);
  });
}

}  // namespace trpc::internal
