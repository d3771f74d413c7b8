// How a client connection opens, keeps time and closes.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/client/client_connection.h"
#include "trpc/internal/client/cluster.h"
#include "trpc/runtime/net/internal/socket.h"

namespace trpc::internal {
namespace {

constexpr Duration kFirstBackoff = std::chrono::milliseconds(10);
constexpr Duration kLongestBackoff = std::chrono::seconds(1);

}  // namespace

void ClientConnection::Connect() {
  if (!HasPassed(retry_at_.load(std::memory_order_relaxed))) {
    OnConnectFailed({});
    return;
  }
  Result<Descriptor> socket = BeginConnect(backend_.address());
  Status status = socket.ok() ? transport_.Attach(*std::move(socket)) : std::move(socket).status();
  if (status.ok()) status = transport_.WatchWritable();
  if (!status.ok()) {
    OnConnectFailed(std::move(status));
    return;
  }
  state_ = State::kConnecting;
  active_ = Clock::now();
}

void ClientConnection::ContinueConnecting() {
  Result<bool> connected = state_ == State::kConnecting ? IsConnected(transport_.socket()) : true;
  if (connected.ok() && *connected) {
    state_ = State::kHandshaking;
    connected = transport_.Handshake(cluster_.tls(), backend_.authority());
  }
  if (!connected.ok()) {
    OnConnectFailed(std::move(connected).status());
    return;
  }
  if (*connected) {
    state_ = State::kOpen;
    id_at_connect_ = last_id_;
    const std::string& claimed = cluster_.config().ssl.sni_name;
    codec_ = cluster_.protocol().NewClientCodec({.max_frame_size = cluster_.config().max_packet_size,
                                                 .stream_window = cluster_.config().stream_max_window_size,
                                                 .authority = claimed.empty() ? backend_.authority() : claimed,
                                                 .secure = cluster_.tls() != nullptr,
                                                 .wants_goodbye = true});
    head_due_ = heartbeat_due_ = kNever;
    unsent_answers_ = 0;
    was_paused_ = false;
    backoff_ = {};
    retry_at_ = TimePoint();
  } else if (HasPassed(Limit(active_, cluster_.config().connect_timeout))) {
    OnConnectFailed({StatusCode::kUnavailable, state_ == State::kConnecting
                                                   ? "no connection within connect_timeout"
                                                   : "no TLS handshake within connect_timeout"});
  }
}

// Without a cause, the last failure still stands.
void ClientConnection::OnConnectFailed(Status cause) {
  if (!cause.ok()) {
    transport_.Detach();
    codec_.reset();
    state_ = State::kDisconnected;
    connect_failure_ = std::move(cause)
                           .WithWireCode(wire_code::kConnect)
                           .WithContext(fmt::format("connect to {}", backend_.address().ToString()));
    backoff_ = std::clamp(2 * backoff_, kFirstBackoff, kLongestBackoff);
    // The clock's low digits spread out the clients that lost a server together.
    const TimePoint now = Clock::now();
    retry_at_ = now + backoff_ - now.time_since_epoch() % (backoff_ / 4);
  }
  while (!unsent_.empty()) Fail(unsent_.front(), connect_failure_);
}

Status ClientConnection::CheckHead() {
  if (!codec_->state().in_head) {
    head_due_ = kNever;
    return {};
  }
  if (head_due_ == kNever) head_due_ = After(kLongestHead);
  transport_.AlarmBy(head_due_);
  if (!HasPassed(head_due_)) return {};
  return {StatusCode::kUnavailable, "the server did not finish a greeting or a reply's head in time"};
}

// Only with calls under way, since gRPC's own servers drop a client that pings without any.
void ClientConnection::SendHeartbeatIfSilent() {
  if (sent_.empty() && unsent_.empty()) return;
  const bool due = HasPassed(heartbeat_due_);
  if (due) codec_->EncodeHeartbeat(transport_.output());
  if (due || heartbeat_due_ == kNever) heartbeat_due_ = After(cluster_.config().heartbeat_interval);
  transport_.AlarmBy(heartbeat_due_);
}

void ClientConnection::Retire() {
  if (last_id_ == id_at_connect_) {
    OnConnectFailed({StatusCode::kUnavailable, "the server takes no calls"});
    return;
  }
  if (finished()) {
    Disconnect({StatusCode::kUnavailable, "retired"});
    return;
  }
  while (!unsent_.empty()) {
    if (relief_ == nullptr) relief_ = std::make_unique<ClientConnection>(backend_, Role::kShared, this);
    PassOn(unsent_.front(), *relief_);
  }
}

void ClientConnection::Disconnect(const Status& cause) {
  transport_.Detach();
  codec_.reset();
  state_ = State::kDisconnected;
  const Status failure =
      Status(cause)
          .WithWireCode(cause.code() == StatusCode::kUnavailable ? wire_code::kNetwork : wire_code::kClientDecode)
          .WithContext(fmt::format("connection to {}", backend_.address().ToString()));
  for (const auto& [id, call] : std::exchange(sent_, {})) Fail(*call, failure);
  // In TLS 1.3 a server refuses a certificate after the first requests have left.
  if (cause.not_run()) OnConnectFailed(cause);
}

void ClientConnection::CloseIfDone(uint32_t events) {
  const ClientConfig& config = cluster_.config();
  if (connecting()) transport_.AlarmBy(Limit(active_, config.connect_timeout));
  if (state_ == State::kOpen && sent_.empty()) {
    // Also when output is stuck: the calls that wait behind it do better on a new connection.
    const TimePoint idle_at = Limit(active_, config.idle_time);
    if ((events & kAlarm) != 0 && HasPassed(idle_at)) {
      Disconnect({StatusCode::kUnavailable, "idle"});
      if (!unsent_.empty()) Notify();
    } else {
      transport_.AlarmBy(idle_at);
    }
  }
  const ClientPhase phase = backend_.phase();
  if (phase == ClientPhase::kOpen) return;
  if (relief_ != nullptr && !relief_closed_) {
    relief_->Notify();
    return;
  }
  if (phase == ClientPhase::kClosing && !idle()) return;
  if (phase == ClientPhase::kClosing && (transport_.Linger() || !outbox_.SealIfEmpty())) return;
  if (phase == ClientPhase::kAborting) {
    outbox_.Seal([this](ClientCall& call) { Fail(call, Cluster::Stopped().WithNotRun()); });
    while (!unsent_.empty()) Fail(unsent_.front(), Cluster::Stopped());
    Disconnect(Cluster::Stopped());
  }
  transport_.Close();
  if (relieved_ == nullptr) {
    backend_.place().OnConnectionClosed(backend_);
    return;
  }
  // The owner may be destroyed, and this with it, as soon as it sees the flag.
  IoSlot& owner = relieved_->transport_.slot();
  relieved_->relief_closed_ = true;
  owner.Notify(kNotice, Lane::kInput);
}

}  // namespace trpc::internal
