// The path of calls through a server connection. Its opening, timing and closing are in server_connection_life.cc.

#include "trpc/internal/server/server_connection.h"

#include <string>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/observe/service_observer.h"
#include "trpc/internal/server/server.h"
#include "trpc/runtime/internal/worker.h"
#include "trpc/runtime/net/internal/socket.h"

namespace trpc::internal {
namespace {

// Calls that all go to one queue are not held back once in it, where that would hold up others. Few are let in instead.
constexpr uint32_t kMaxSerialCalls = 64;
// Smaller replies are bounded by kMaxCalls, and spare the shared counter.
constexpr size_t kSmallestCounted = 1024;
constexpr std::chrono::milliseconds kInflationPoll(10);

bool IsSerial(const Route& route) {
  return route.dispatch == Dispatch::kConnection || route.dispatch == Dispatch::kService;
}

// A raw handler reads its request itself.
bool StartsWithRequest(const Method& method) {
  return method.shape == CallShape::kServerStream && method.request_prototype != nullptr;
}

// A few at a time, since the first may reach the limit again and send the rest straight back.
void ResumeSome(TaskList& held) {
  constexpr size_t kResumedAtOnce = 32;
  for (TaskList calls = held.PopUpTo(kResumedAtOnce); !calls.empty();) {
    auto& call = static_cast<ServerCall&>(*calls.Pop());
    call.executor().Post(call);
  }
}

}  // namespace

struct ServerConnection::PushedMessage : Outgoing, Pooled {
  std::string method;
  Buffer body;
};

ServerConnection::ServerConnection(Server& server, Group& group, uint64_t id, Descriptor socket, Address peer)
    : server_(server),
      send_capacity_(server.config().send_queue_capacity),
      exchanges_messages_(server.protocol().exchanges_messages()),
      max_calls_(kMaxCalls),
      unattached_(std::move(socket)),
      codec_(server.NewCodec(server.protocol())),
      transport_(group, *this),
      id_(id),
      peer_(std::move(peer)) {}

Executor& ServerConnection::handlers() const { return group().handlers(); }

void ServerConnection::Reply(ServerCall& call) {
  const size_t size = call.reply().body.size() + call.reply().attachment.size();
  Hand(call, Outgoing::Kind::kReply, size < kSmallestCounted ? 0 : size);
}

void ServerConnection::Queue(ServerCall& call) { Hand(call, Outgoing::Kind::kReadyStream, 0); }

bool ServerConnection::Hold(ServerCall& call) {
  // A reply can always be queued, but a message that the handler sent now might be refused.
  const bool sends_messages = exchanges_messages_ && call.route().dispatch == Dispatch::kConnection;
  return (sends_messages || !IsSerial(call.route())) && !closed() && Hand(call, Outgoing::Kind::kHeldCall, 0);
}

bool ServerConnection::HoldIfInflated(ServerCall& call) {
  return !MayInflate() && Hand(call, Outgoing::Kind::kCompressedCall, 0);
}

Status ServerConnection::Push(std::string_view method, Buffer body) {
  if (!exchanges_messages_) return {StatusCode::kUnimplemented, "this protocol lets a server send only replies"};
  if (const Visit visit(*this); visit.open()) {
    if (unsent_.load(std::memory_order_relaxed) / 2 > send_capacity()) {
      return {StatusCode::kResourceExhausted, "the peer is not reading what was sent before"};
    }
    auto message = std::make_unique<PushedMessage>();
    message->method = method;
    message->body = std::move(body);
    if (Hand(*message, Outgoing::Kind::kPush, sizeof(PushedMessage) + message->body.size())) {
      std::ignore = message.release();
      return {};
    }
  }
  return {StatusCode::kUnavailable, "the connection is closed"};
}

[[gnu::always_inline]] inline bool ServerConnection::Hand(Outgoing& outgoing, Outgoing::Kind kind, size_t counted) {
  outgoing.kind = kind;
  outgoing.counted = counted;
  if (counted != 0) unsent_.fetch_add(counted, std::memory_order_relaxed);
  IoSlot& slot = transport_.slot();
  const auto pushed = outbox_.Push(outgoing);
  if (pushed == Outbox<Outgoing>::Pushed::kFirst) slot.Notify(kNotice, Lane::kOutput);
  return pushed != Outbox<Outgoing>::Pushed::kRefused;
}

void ServerConnection::OnEvents(uint32_t events) {
  transport_.Note(events);
  // Read first, so that what was sent before the request to close is collected below.
  if (close_requested_.load(std::memory_order_acquire)) transport_.EndInput();
  answered_at_ = kNever;
  std::optional<Frame> spare;
  const auto collect = [&](Outgoing& outgoing) { Collect(outgoing, spare); };
  outbox_.TakeAll(collect);
  // Each of those resumed comes back through the outbox, answered or not, and so the rest get their turn.
  // No event says that other connections' calls have ended.
  if (extras_ != nullptr && !extras_->compressed.empty()) {
    MayInflate() ? ResumeSome(extras_->compressed) : transport_.AlarmBy(After(kInflationPoll));
  }
  if (!closed()) {
    if (Status status = Exchange(events); !status.ok() || IsDone()) Close(status);
  }
  if (!closed()) return;
  ResumeCalls();
  if (server_.phase() != Server::Phase::kAborting && (lost_ ? ReadRest() : transport_.Linger())) return;
  lost_ = false;
  transport_.Detach();
  if (account_ != nullptr) account_->Settle({.calls = call_bytes_}, CoarseNow());
  if (calls_ > 0 || opening_) return;
  if (visitors_ > 0) {
    transport_.AlarmBy(After(std::chrono::milliseconds(1)));
    return;
  }
  outbox_.Seal(collect);
  Finish();
}

[[gnu::always_inline]] inline void ServerConnection::Collect(Outgoing& outgoing, std::optional<Frame>& spare) {
  collected_ += outgoing.counted;
  if (outgoing.kind == Outgoing::Kind::kPush) {
    EncodePush(std::unique_ptr<PushedMessage>(static_cast<PushedMessage*>(&outgoing)), spare);
    return;
  }
  auto& call = static_cast<ServerCall&>(outgoing);
  if (outgoing.kind != Outgoing::Kind::kReply) [[unlikely]] {
    if (outgoing.kind == Outgoing::Kind::kReadyStream) {
      Submit(call);
      return;
    }
    const bool waits_for_peer = outgoing.kind == Outgoing::Kind::kHeldCall;
    if (waits_for_peer && call.holds_others() && holds_others_since_ == kNever) holds_others_since_ = Clock::now();
    (waits_for_peer ? held_ : extras().compressed).Push(call);
    return;
  }
  if (call.cancellable()) Untrack(call);
  call_bytes_ -= call.size();
  if (--calls_ == 0) active_ = CoarseNow();
  EncodeReply(call);
}

void ServerConnection::EncodePush(std::unique_ptr<PushedMessage> message, std::optional<Frame>& spare) {
  if (closed()) return;
  Frame& frame = spare ? *spare : spare.emplace();
  frame.one_way = true;
  frame.format.content_type = ContentType::kRaw;
  frame.method = message->method;
  frame.body = std::move(message->body);
  if (const Status status = codec_->Encode(frame, transport_.BeginOutput()); !status.ok()) {
    server_.logger().Error("cannot send message {} to {}: {}", frame.method, peer_.ToString(), status.message());
  }
  frame.Clear();
}

[[gnu::always_inline]] inline void ServerConnection::EncodeReply(ServerCall& call) {
  if (!call.request().one_way && !closed()) {
    if (Status status = codec_->Encode(call.reply(), transport_.BeginOutput()); !status.ok()) [[unlikely]] {
      call.reply().metadata.Clear();
      call.reply().trailers.Clear();
      call.ReadyReply(std::move(status).WithWireCode(wire_code::kServerEncode));
      std::ignore = codec_->Encode(call.reply(), transport_.output());
    }
  } else if (!call.reply().status.ok()) {
    server_.logger().Debug("{} failed with nobody to tell: {}", call.method(), call.reply().status.message());
  }
  if (call.observation()) EndObserving(call);
  call.Recycle();
}

[[gnu::always_inline]] inline bool ServerConnection::OwesSettlement() {
  const CodecState& codec = codec_->state();
  const size_t held = transport_.input().size() + call_bytes_ + collected_ + codec.held_input + codec.held_output;
  return account_ != nullptr || held >= MemoryBudget::kAllowance || server_.memory().tight() || stream_count() > 0;
}

[[gnu::always_inline]] inline Status ServerConnection::Exchange(uint32_t events) {
  if (!opened_) [[unlikely]] {
    if (Status status = Open(); !status.ok() || !opened_) return status;
  }
  if ((events & kAlarm) != 0 || holds_others_since_ != kNever) [[unlikely]] {
    if (Status status = CheckTimes(); !status.ok()) return status;
  }
  if (StreamTable* table = streams()) table->Serve(*codec_);
  if (Status status = Flush(); !status.ok()) return status;
  if (OwesSettlement()) {
    if (Status status = SettleMemory(); !status.ok()) return status;
  }
  if (!held_.empty() || unsubmitted_ != nullptr) ResumeCalls();
  if (WantsToRead()) return Read();
  if (transport_.readable()) [[unlikely]] {
    if (Status status = ReadAhead(); !status.ok()) return status;
  }
  // Reading would report a reset, but it has ended or is paused.
  return (events & kHangup) != 0 ? TakeError(transport_.socket()) : Status();
}

[[gnu::always_inline]] inline Status ServerConnection::Flush() {
  Buffer& output = transport_.output();
  codec_->Flush(output);
  if (codec_->state().has_frames) undecoded_ = !faulted_;
  const size_t before = output.size();
  if (before == 0 && collected_ == 0) return {};
  Status status = transport_.Send();
  if (ServiceObserver* observer = server_.router().observer()) observer->CountSent(before - output.size());
  if (const StreamTable* table = streams()) table->OnSent();
  if (output.size() < before && WaitsForPeer() && next_heartbeat_ == kNever) active_ = CoarseNow();
  if (collected_ != output.size()) {
    unsent_.fetch_add(output.size() - collected_, std::memory_order_relaxed);
    collected_ = output.size();
  }
  return status;
}

void ServerConnection::ResumeCalls() {
  if (unsubmitted_ != nullptr) {
    server_.dispatcher().CancelWait(*unsubmitted_, queues_, *this);
    Submit(*std::exchange(unsubmitted_, nullptr));
    while (unsubmitted_ == nullptr && extras_ != nullptr && !extras_->backlog.empty()) {
      Submit(static_cast<ServerCall&>(*extras_->backlog.Pop()));
    }
  }
  if (held_.empty() || (holds_calls() && !closed())) return;
  ResumeSome(held_);
  holds_others_since_ = kNever;
  if (!held_.empty()) Notify();
}

[[gnu::always_inline]] inline Status ServerConnection::Read() {
  // A large frame is read on while it is in the cache, but not for so long that other connections notice.
  constexpr int kMostReads = 8;
  bool found = undecoded_ && DecodeCalls();
  for (int reads = 0; !found && !undecoded_ && transport_.readable() && may_receive() && reads < kMostReads; ++reads) {
    if (Status status = transport_.Receive(); !status.ok()) return status;
    found = DecodeCalls();
    // Past its share, the budget has to be asked before each read.
    if (!found && transport_.input().size() + codec_->state().held_input >= max_call_bytes_) break;
  }
  if (!transport_.readable() && !transport_.input().empty()) transport_.input().Compact();
  if (codec_->state().in_head) [[unlikely]] {
    TimeHead();
  }
  // Refusals, and the codec's own answers.
  if (Status status = Flush(); !status.ok()) return status;
  if (OwesSettlement()) {
    if (Status status = SettleMemory(); !status.ok()) return status;
  }
  if (WantsToRead()) {
    Notify();
  } else if (transport_.readable()) [[unlikely]] {
    return ReadAhead();
  }
  return {};
}

bool ServerConnection::ReadRest() {
  // Flush settles the count of unsent bytes.
  if (!Flush().ok() || (MayRead() && !Read().ok())) return false;
  return (undecoded_ || transport_.readable()) && !codec_->state().paused;
}

inline bool ServerConnection::DecodeCalls() {
  if (protocol_ == nullptr && !Identify()) [[unlikely]] {
    return false;
  }
  Buffer& input = transport_.input();
  const TimePoint now = active_ = Clock::now();
  Group& handlers = group().handlers();
  ServiceObserver* const observer = server_.router().observer();
  const size_t input_before = input.size();
  TaskList batch;
  bool found = false;
  undecoded_ = false;
  while (!input.empty() || (codec_->state().has_frames && !faulted_)) {
    if (!MayRead()) {
      undecoded_ = true;
      if (arrivals_ == nullptr) arrivals_ = std::make_unique<Arrivals>(input.size(), now);
      break;
    }
    ServerCall& call = ServerCall::Take();
    const Result<bool> decoded = codec_->Decode(input, call.request());
    if (!decoded.ok() || !*decoded) {
      call.Recycle();
      if (decoded.ok()) break;
      // The calls before the fault are still answered.
      server_.Complain(peer_, decoded.status().message());
      if (observer != nullptr) observer->CountRefusal(Refusal::kBadInput);
      faulted_ = true;
      transport_.EndInput();
      break;
    }
    found = true;
    const Frame::Kind kind = call.request().kind;
    if (kind != Frame::Kind::kUnary && kind != Frame::Kind::kOpen) [[unlikely]] {
      Deliver(call.request());
      call.Recycle();
      continue;
    }
    if (observer != nullptr) BeginObserving(call, now);
    if (Status refusal = CheckAdmission(call.request()); !refusal.ok()) [[unlikely]] {
      Refuse(call, std::move(refusal));
      continue;
    }
    // Only a call's own bytes are counted, so few may keep a whole block alive for a small part of it.
    if (calls_ >= kMaxCallBytes / Buffer::kMaxBlockSize) {
      call.request().body.Compact();
      call.request().attachment.Compact();
    }
    const TimePoint arrival = arrivals_ == nullptr ? now : arrivals_->Find(input.size());
    call.Admit(*this, *last_route_, arrival);
    if (last_route_->served->filters != nullptr || arrival != now) [[unlikely]] {
      if (Status refusal = call.Screen(now); !refusal.ok()) {
        Refuse(call, std::move(refusal));
        continue;
      }
    }
    if (codec_->state().may_cancel || kind == Frame::Kind::kOpen) Track(call);
    ++calls_;
    call_bytes_ += call.size();
    const Dispatch dispatch = last_route_->dispatch;
    // A stream has no request in which to find a key.
    if (server_.dispatcher().IsPlain(dispatch) || (kind == Frame::Kind::kOpen && dispatch == Dispatch::kKey)) {
      call.Place(ServerCall::Stage::kTask, handlers);
      batch.Push(call);
    } else if (StartsWithRequest(last_route_->method)) [[unlikely]] {
      call.Place(ServerCall::Stage::kAwaitingRequest, handlers);
      batch.Push(call);
    } else {
      Submit(call);
    }
  }
  if (!undecoded_) arrivals_.reset();
  if (observer != nullptr) observer->CountReceived(input_before - input.size());
  if (found || !codec_->state().in_head) head_due_ = kNever;
  if (StreamTable* table = streams()) table->Publish();
  if (!batch.empty()) handlers.Post(batch, Worker::Current());
  return found;
}

[[gnu::always_inline]] inline Status ServerConnection::CheckAdmission(const Frame& request) {
  if (!request.status.ok()) return request.status;
  // The sender of a one-way call cannot be told to try elsewhere, so it is run for as long as it is read.
  if (server_.phase() != Server::Phase::kServing && !request.one_way) {
    return Status(StatusCode::kUnavailable, "the server is stopping").WithNotRun();
  }
  if (last_route_ == nullptr || last_route_->method.path != request.method) {
    last_route_ = server_.router().Find(request.method);
    if (last_route_ == nullptr) {
      // Heartbeats end here, so no text is composed that nobody would read.
      return request.one_way ? Status(StatusCode::kUnimplemented, "no handler")
                             : server_.router().Unknown(request.method);
    }
    max_calls_ = IsSerial(*last_route_) ? kMaxSerialCalls : kMaxCalls;
  }
  const bool plain = request.kind == Frame::Kind::kUnary && last_route_->method.shape == CallShape::kUnary;
  return plain && extras_ == nullptr ? Status() : CheckStreams(request);
}

void ServerConnection::Refuse(ServerCall& call, Status refusal) {
  call.reply().kind = call.request().kind;
  call.ReadyReply(std::move(refusal));
  EncodeReply(call);
}

void ServerConnection::Submit(ServerCall& call) {
  if (unsubmitted_ != nullptr) {
    extras().backlog.Push(call);
  } else if (!server_.dispatcher().Submit(call, id_, queues_, handlers(), *this)) {
    unsubmitted_ = &call;
  }
}

}  // namespace trpc::internal
