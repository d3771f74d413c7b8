// The path of calls through a client connection. Its opening, timing and closing are in client_connection_life.cc.

#include "trpc/internal/client/client_connection.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/client/cluster.h"
#include "trpc/internal/client/race.h"
#include "trpc/runtime/internal/group.h"

namespace trpc::internal {
namespace {

constexpr size_t kMostUnsentAnswers = size_t{8} << 20;
// A server that has no other call of ours is sent this many of a batch at once, and works on them while the rest are
// framed. Otherwise the batch would stay whole for ever, and each end would be idle while the other has it.
constexpr size_t kHeadStart = 48;

}  // namespace

void ClientCall::OnCancel::operator()() const { connection->Cancel(*call); }

ClientConnection::ClientConnection(Backend& backend, Role role, ClientConnection* relieved)
    : cluster_(backend.place().cluster()),
      backend_(backend),
      role_(role),
      transport_(backend.place().group(), *this),
      relieved_(relieved) {
  transport_.slot().Queue(Lane::kInput);
}

bool ClientConnection::Hand(ClientCall& call, bool write_now) {
  IoSlot& slot = transport_.slot();
  const auto pushed = outbox_.Push(call);
  if (pushed == Outbox<ClientCall>::Pushed::kFirst && slot.Claim(kNotice)) {
    write_now ? slot.Run() : slot.Queue(Lane::kInput);
  }
  return pushed != Outbox<ClientCall>::Pushed::kRefused;
}

void ClientConnection::Cancel(ClientCall& call) {
  {
    const std::lock_guard lock(cancelled_lock_);
    cancelled_.push_back(call);
  }
  if (!has_cancelled_.exchange(true)) Notify();
}

void ClientConnection::OnEvents(uint32_t events) {
  transport_.Note(events);
  if (connecting()) ContinueConnecting();
  // Replies first: if the server has closed the connection, new calls then go out on another.
  if (state_ == State::kOpen) {
    Status status = MayRead() ? ReadReplies() : Status();
    if (status.ok() && (codec_->state().in_head || head_due_ != kNever)) [[unlikely]] {
      status = CheckHead();
    }
    if (!status.ok()) {
      // A server that closes before the first request has refused the connection, and gets the same rest.
      last_id_ == id_at_connect_ ? OnConnectFailed(std::move(status)) : Disconnect(status);
    }
  }
  Status written;
  outbox_.TakeAll([this, &written, admitted = size_t{0}](ClientCall& call) mutable {
    Admit(call);
    if (++admitted == kHeadStart && sent_.size() == kHeadStart) [[unlikely]] {
      codec_->Flush(transport_.output());
      written = transport_.Send();
    }
  });
  if (has_cancelled_.load() && has_cancelled_.exchange(false)) FailCancelled();
  if ((events & kAlarm) != 0) FailExpired();
  if (state_ == State::kOpen) {
    if (cluster_.config().heartbeat_interval.count() > 0) [[unlikely]] {
      SendHeartbeatIfSilent();
    }
    if (written.ok()) written = WriteRequests();
    if (!written.ok()) [[unlikely]] {
      ReadRest();
      Disconnect(written);
    }
  }
  if (state_ == State::kOpen && codec_->state().retiring) [[unlikely]] {
    Retire();
  }
  if (state_ == State::kOpen && MayRead()) Notify();
  if (state_ == State::kDisconnected && !unsent_.empty()) role_ == Role::kLobby ? PassOnToPool() : Connect();
  if (role_ == Role::kPooled) ReturnToPoolIfDone();

  const bool has_room = state_ == State::kOpen && unsent_.empty() && MaySend();
  credit_.store(has_room ? kOutputLimit / 4 : 0, std::memory_order_relaxed);
  if (!by_deadline_.empty()) transport_.AlarmBy(by_deadline_.begin()->deadline);
  CloseIfDone(events);
}

inline void ClientConnection::Admit(ClientCall& call) {
  leased_ = true;
  const bool promised = call.promised();
  if (call.deadline != kNever && !promised) by_deadline_.insert(by_deadline_.end(), call);
  if (call.cancellation.stop_possible() && !promised) {
    call.on_cancel.emplace(call.cancellation, ClientCall::OnCancel{this, &call});
  }
  if (state_ == State::kOpen && unsent_.empty() && MaySend()) {
    Encode(call);
    return;
  }
  if (unsent_bytes_ > cluster_.config().send_queue_capacity && !promised) {
    Fail(call, Status(StatusCode::kResourceExhausted, "send_queue_capacity is reached")
                   .WithWireCode(wire_code::kClientOverload)
                   .WithNotRun());
    return;
  }
  call.unsent_size = sizeof call + call.frame.body.size() + call.frame.attachment.size();
  unsent_bytes_ += call.unsent_size;
  unsent_.push_back(call);
  if (call.stream != nullptr) call.stream->AwaitConnection(transport_.slot().group().handlers().timers());
}

inline void ClientConnection::Encode(ClientCall& call) {
  Frame& frame = call.frame;
  // Ids come round again after 2^32 calls, when one that old may still be waiting.
  do {
    frame.id = ++last_id_;
  } while (!frame.one_way && !sent_.try_emplace(frame.id, &call).second);
  Status status = [&] {
    if (call.stream != nullptr) return EncodeStream(call);
    return codec_->state().leaves_requests ? codec_->Encode(frame, transport_.BeginOutput()) : EncodeCopy(frame);
  }();
  if (!status.ok()) [[unlikely]] {
    Fail(call, std::move(status).WithWireCode(wire_code::kClientEncode).WithNotRun());
    return;
  }
  if (frame.one_way) {
    Release(call);
    call.End(&transport_.slot().group().handlers());
  }
}

Status ClientConnection::EncodeCopy(const Frame& request) {
  Frame copy;
  static_cast<FrameHead&>(copy) = request;
  if (!request.metadata.empty()) copy.metadata = request.metadata;
  copy.body.Link(request.body);
  copy.attachment.Link(request.attachment);
  return codec_->Encode(copy, transport_.BeginOutput());
}

inline Status ClientConnection::WriteRequests() {
  Buffer& output = transport_.output();
  if (streams_ != nullptr) streams_->Serve(*codec_);
  do {
    while (!unsent_.empty() && MaySend()) {
      ClientCall& call = unsent_.front();
      unsent_.pop_front();
      unsent_bytes_ -= call.unsent_size;
      if (call.deadline != kNever) call.UpdateTimeout(Clock::now());
      Encode(call);
    }
    codec_->Flush(output);
    const size_t before = output.size();
    if (Status status = transport_.Send(); !status.ok()) return status;
    if (output.size() < before) {
      active_ = CoarseNow();
      unsent_answers_ -= std::min(unsent_answers_, before - output.size());
    }
  } while (!unsent_.empty() && output.empty() && MaySend());
  if (streams_ != nullptr) streams_->OnSent();
  return {};
}

inline bool ClientConnection::MayRead() {
  const CodecState& codec = codec_->state();
  if (codec.has_frames) return true;
  if (!was_paused_) return transport_.readable();
  return !codec.paused;
}

inline Status ClientConnection::ReadReplies() {
  Buffer& input = transport_.input();
  const size_t before = input.size();
  if (transport_.readable() && !was_paused_) {
    if (Status status = transport_.Receive(); !status.ok()) return status;
  }
  const size_t received = input.size() - before;
  if (received > 0) heartbeat_due_ = kNever;
  Status status = DecodeReplies();
  if (streams_ != nullptr) streams_->Publish();
  active_ = CoarseNow();
  was_paused_ = codec_->state().paused && !input.empty();
  if (status.ok() && transport_.ended()) [[unlikely]] {
    // The end may be what completes a reply.
    codec_->EndInput();
    status = DecodeReplies();
    if (status.ok()) return {StatusCode::kUnavailable, "the server closed the connection"};
  }
  if (!status.ok()) [[unlikely]] {
    codec_->Flush(transport_.output());
    std::ignore = transport_.Send();
    return status;
  }
  if (!transport_.readable() && !input.empty()) input.Compact();
  return transport_.output().empty() ? Status() : Answer(received);
}

void ClientConnection::ReadRest() {
  transport_.Note(kReadable | kHangup);
  while (MayRead() && ReadReplies().ok()) continue;
}

// The output is stuck, so a server that provokes answers and reads none would otherwise fill the memory.
Status ClientConnection::Answer(size_t received) {
  Buffer& output = transport_.output();
  const size_t before = output.size();
  codec_->Flush(output);
  // More than was received is not an answer, but messages that the codec had kept back.
  unsent_answers_ += std::min(output.size() - before, received);
  if (unsent_answers_ <= kMostUnsentAnswers) return {};
  return {StatusCode::kUnavailable, "the server keeps asking for answers that it does not read"};
}

void ClientConnection::PassOn(ClientCall& call, ClientConnection& other) {
  Release(call);
  if (call.deadline != kNever) call.UpdateTimeout(Clock::now());
  if (!other.Hand(call, /*write_now=*/false)) Fail(call, Cluster::Stopped().WithNotRun());
}

inline Status ClientConnection::DecodeReplies() {
  Buffer& input = transport_.input();
  Executor& fallback = transport_.slot().group().handlers();
  for (Frame reply; !input.empty() || codec_->state().has_frames; reply.Clear()) {
    const Result<bool> decoded = codec_->Decode(input, reply);
    if (!decoded.ok()) return OnDecodeError(decoded.status());
    if (!*decoded) break;
    head_due_ = kNever;
    // A reply to a call that has already ended finds nothing.
    const auto found = reply.kind == Frame::Kind::kUnary && !reply.one_way ? sent_.find(reply.id) : sent_.end();
    if (found == sent_.end() || found->second->stream != nullptr) [[unlikely]] {
      if (reply.kind != Frame::Kind::kUnary || found != sent_.end()) Deliver(reply);
      continue;
    }
    ClientCall& call = *found->second;
    sent_.erase(found);
    call.frame.id = 0;
    Release(call);
    if (!reply.status.ok() && Retry(call, reply.status, /*replied=*/true)) continue;
    call.TakeReply(reply);
    call.End(&fallback);
  }
  return {};
}

Status ClientConnection::OnDecodeError(Status error) {
  if (!error.not_run()) return error;
  for (const auto& [id, call] : std::exchange(sent_, {})) Fail(*call, error, /*replied=*/true);
  return {StatusCode::kUnavailable, "the server closed the connection"};
}

void ClientConnection::Release(ClientCall& call) {
  if (call.deadline_hook.is_linked()) by_deadline_.erase(by_deadline_.iterator_to(call));
  if (call.unsent_hook.is_linked()) {
    unsent_.erase(unsent_.iterator_to(call));
    unsent_bytes_ -= call.unsent_size;
  }
  if (!call.on_cancel) return;
  call.on_cancel.reset();  // Waits for a Cancel that is running.
  if (call.cancellation.stop_requested()) {
    const std::lock_guard lock(cancelled_lock_);
    if (call.cancelled_hook.is_linked()) cancelled_.erase(cancelled_.iterator_to(call));
  }
}

bool ClientConnection::Retry(ClientCall& call, Status& failure, bool replied) {
  Place& place = backend_.place();
  if (call.backend == nullptr) place.Adopt(call, backend_);
  const bool overtaken = call.race != nullptr && call.race->backup_won();
  ClientConnection* const next =
      place.Reroute(call, failure, overtaken ? Outcome::kOvertaken : OutcomeOf(failure, replied),
                    RemedyFor(call, failure, replied, cluster_.config()));
  call.course.may_have_run |= !failure.not_run();
  if (call.course.may_have_run) failure = MayHaveRun(std::move(failure));
  if (next == nullptr) return false;
  call.UpdateTimeout(call.started);
  // Only queued, so that no number of retries deepens the stack.
  return next->Hand(call, /*write_now=*/false);
}

void ClientConnection::Fail(ClientCall& call, Status status, bool replied) {
  if (call.unsent_hook.is_linked()) status = std::move(status).WithNotRun();
  if (const auto found = sent_.find(call.frame.id); found != sent_.end() && found->second == &call) sent_.erase(found);
  if (call.stream != nullptr && streams_ != nullptr) streams_->Remove(*call.stream, call.frame.id);
  Release(call);
  if (Retry(call, status, replied)) return;
  call.Fail(std::move(status));
  call.End(&transport_.slot().group().handlers());
}

void ClientConnection::GiveUp(ClientCall& call, Status status) {
  if (const auto found = sent_.find(call.frame.id); found != sent_.end() && found->second == &call) {
    gave_up_ = true;
    Frame cancel;
    cancel.kind = call.stream != nullptr ? Frame::Kind::kReset : Frame::Kind::kCancel;
    cancel.status = status;
    cancel.id = call.frame.id;
    std::ignore = codec_->Encode(cancel, transport_.output());
  }
  if (call.stream != nullptr) call.stream->Abort(call.unsent_hook.is_linked() ? Status(status).WithNotRun() : status);
  Fail(call, std::move(status));
}

void ClientConnection::FailCancelled() {
  for (;;) {
    std::unique_lock lock(cancelled_lock_);
    if (cancelled_.empty()) return;
    ClientCall& call = cancelled_.front();
    lock.unlock();
    GiveUp(call, Cancelled());
  }
}

void ClientConnection::FailExpired() {
  const TimePoint now = Clock::now();
  while (!by_deadline_.empty() && by_deadline_.begin()->deadline <= now) {
    ClientCall& call = *by_deadline_.begin();
    GiveUp(call, TimedOut(call));
  }
}

}  // namespace trpc::internal
