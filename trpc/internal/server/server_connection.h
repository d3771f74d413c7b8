#pragma once

// One accepted connection. Under its claim it turns input into calls, and what comes back through the outbox into
// output. It lives until its socket is closed and every call has come back, so calls need no reference to it.
//
// It stops reading while it has too many calls, too many bytes of requests, a call for a full queue, or too much
// unsent output. Unsent output also keeps queued calls from starting, and too many inflated bytes keep compressed ones.
// While it has streams it reads on, since the waiting calls may wait for those, and refuses calls beyond its limits.
// The App's memory budget lowers the limits in bytes when it runs short.

#include <absl/container/flat_hash_map.h>

#include <any>
#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "trpc/codec/codec.h"
#include "trpc/internal/overload/arrivals.h"
#include "trpc/internal/overload/memory_budget.h"
#include "trpc/internal/server/dispatcher.h"
#include "trpc/internal/server/server_call.h"
#include "trpc/internal/server/shown.h"
#include "trpc/internal/stream/stream_table.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/net/internal/outbox.h"
#include "trpc/runtime/net/internal/transport.h"

namespace trpc::internal {

class Server;

class ServerConnection final : public std::enable_shared_from_this<ServerConnection>,
                               IoHandler,
                               RoomWaiter,
                               StreamOwner {
 public:
  ServerConnection(Server& server, Group& group, uint64_t id, Descriptor socket, Address peer);
  void Start();

  // For any thread.

  Server& server() const { return server_; }
  Group& group() const { return transport_.slot().group(); }
  Executor& handlers() const;
  // The one that the peer speaks. Only once a call has come.
  const Protocol& protocol() const { return *protocol_; }
  uint64_t id() const { return id_; }
  const Address& peer() const { return peer_; }
  const TlsInfo* tls() const { return transport_.tls_info(); }
  std::any& application_state() { return application_state_; }
  std::stop_token cancellation() const { return cancellation_.get_token(); }
  bool opened() const { return opened_; }
  uint32_t calls() const { return calls_; }
  size_t unsent() const { return unsent_.load(std::memory_order_relaxed); }
  bool closed() const { return closed_.load(); }

  void Notify() const { transport_.slot().Notify(kNotice, Lane::kOutput); }
  void RequestClose();
  Status Push(std::string_view method, Buffer body);
  // These give the call back. It and the connection may be gone when they return.
  void Reply(ServerCall& call);
  // For a server stream that has its request, and now needs a turn.
  void Queue(ServerCall& call);
  bool HoldIfCongested(ServerCall& call) { return holds_calls() && Hold(call); }
  bool HoldIfInflated(ServerCall& call);
  // Counts the requests that were compressed, from being inflated until being answered.
  void AddInflated(size_t size);
  void RemoveInflated(size_t size);

 private:
  // Of one connection, from being read until being answered.
  static constexpr uint32_t kMaxCalls = 16'384;
  static constexpr size_t kMaxCallBytes = size_t{32} << 20;

  struct PushedMessage;
  // What only some protocols and calls need, made when they first do.
  struct Extras {
    // By id, until they are cancelled or answered.
    absl::flat_hash_map<uint32_t, ServerCall*> cancellable;
    std::unique_ptr<StreamTable> streams;
    // Until their handlers have ended.
    uint32_t stream_count = 0;
    // Read for the streams' sake while `unsubmitted_` waited.
    TaskList backlog;
    // Held until `inflated_` falls.
    TaskList compressed;
    // Set when the output has ended while the codec drops input.
    TimePoint drop_until = kNever;
  };
  // Keeps an open connection from finishing, and so its App from being destroyed, under a holder of its handle.
  class Visit {
   public:
    // Visits to a closed connection are not counted, or a stream of them could keep it for ever.
    explicit Visit(ServerConnection& connection) : connection_(connection), counted_(!connection.closed()) {
      if (counted_) ++connection_.visitors_;
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;
    ~Visit() {
      if (counted_) --connection_.visitors_;
    }

    bool open() const { return !connection_.closed(); }

   private:
    ServerConnection& connection_;
    const bool counted_;
  };

  size_t send_capacity() const { return send_capacity_.load(std::memory_order_relaxed); }
  bool congested() const { return unsent_.load(std::memory_order_relaxed) > send_capacity(); }
  bool awaits_window() const { return awaits_window_.load(std::memory_order_relaxed); }
  bool holds_calls() const { return congested() || awaits_window(); }
  bool MayInflate() const;
  bool Hold(ServerCall& call);
  // Whether the outbox took it.
  bool Hand(Outgoing& outgoing, Outgoing::Kind kind, size_t counted);
  void OnRoom() noexcept override { Notify(); }

  // For the holder of the claim.

  void OnEvents(uint32_t events) override;
  // Leaves `opened_` false while a TLS handshake goes on.
  Status Open();
  // Whether the input has shown the protocol, whose codec then takes over.
  bool Identify();
  Extras& extras();
  StreamTable* streams() const { return extras_ != nullptr ? extras_->streams.get() : nullptr; }
  uint32_t stream_count() const { return extras_ != nullptr ? extras_->stream_count : 0; }
  Status CheckStreams(const Frame& request);
  void Track(ServerCall& call);
  void Untrack(ServerCall& call);
  // Takes a frame that starts no call.
  void Deliver(Frame& frame);
  void Cancel(uint32_t id, Status cause);
  void CancelAll();
  void OnStreamOver(uint32_t id, Status status) override { Cancel(id, std::move(status)); }
  void TimeHead();
  // Tells the codec, once each, that the server drains and that the input has ended. Whether it did either.
  bool TellCodec(bool draining);
  // One `spare` frame serves all the pushes of a batch: it is cheaper to clear than to make.
  void Collect(Outgoing& outgoing, std::optional<Frame>& spare);
  void EncodePush(std::unique_ptr<PushedMessage> message, std::optional<Frame>& spare);
  void EncodeReply(ServerCall& call);
  Status Exchange(uint32_t events);
  Status Flush();
  void ResumeCalls();
  bool MayRead();
  bool WantsToRead() { return (undecoded_ || (transport_.readable() && may_receive())) && MayRead(); }
  // Whether its calls may be waiting for input, so that it has to read past its limits.
  bool reads_on() const { return (stream_count() > 0 || awaits_window()) && !flooded_; }
  bool may_receive() const { return account_ == nullptr || account_->may_receive(); }
  bool takes_calls() const { return account_ == nullptr || account_->takes_calls(); }
  bool OwesSettlement();
  // Tells the budget what the connection holds, and takes its limits from the answer.
  Status SettleMemory();
  // Has the codec drop what the account lets it keep no longer.
  void ShedInput();
  // Reads input that cannot be decoded yet, only to know when it came.
  Status ReadAhead();
  // Other calls may be queued behind a held one.
  bool WaitsForPeer() const { return calls_ == 0 || !held_.empty(); }
  Status Read();
  // After the peer is lost: reads on, for the one-way calls that had already arrived. Whether there may be more.
  bool ReadRest();
  // Whether it found any frame.
  bool DecodeCalls();
  Status CheckAdmission(const Frame& request);
  void Refuse(ServerCall& call, Status refusal);
  void BeginObserving(ServerCall& call, TimePoint now);
  void EndObserving(ServerCall& call);
  void Submit(ServerCall& call);
  Status CheckTimes();
  Status TimedOut(std::string cause);
  bool IsDone();
  // While draining with nothing left to do: says goodbye, if it is time to.
  bool TakeLeave();
  // Ends the output, and gives the peer a few seconds in which to stop sending.
  bool HasDroppedEnough();
  void Close(const Status& cause);
  void Finish();

  Server& server_;
  Outbox<Outgoing> outbox_;
  std::atomic<size_t> unsent_ = 0;  // In the outbox, of large replies and of pushes, and in the output.
  std::atomic<size_t> send_capacity_;
  std::atomic<bool> awaits_window_ = false;  // The codec keeps back more output than its share.
  bool flooded_ = false;                     // One-way calls have come while it takes no others.
  std::atomic<bool> closed_ = false;
  std::atomic<bool> close_requested_ = false;
  std::atomic<bool> opening_ = false;  // The open hook has not returned yet.
  bool undecoded_ = false;             // A limit stopped the decoding, so the input may hold whole frames.
  bool lost_ = false;                  // Closed by a network error, with input still to read.
  bool faulted_ = false;               // The codec has refused the input, and is asked for no more frames.
  std::atomic<bool> opened_ = false;
  bool told_drain_ = false;
  bool told_end_ = false;
  const bool exchanges_messages_;
  std::atomic<uint32_t> visitors_ = 0;
  Shown<uint32_t> calls_;
  uint32_t max_calls_;
  uint32_t max_call_bytes_ = kMaxCallBytes;
  Descriptor unattached_;
  size_t call_bytes_ = 0;
  size_t collected_ = 0;  // The part of `unsent_` that stands for the output.
  const Protocol* protocol_ = nullptr;
  std::unique_ptr<Codec> codec_;
  const Route* last_route_ = nullptr;
  ServerCall* unsubmitted_ = nullptr;       // Its queue was full.
  std::unique_ptr<MemoryAccount> account_;  // Only while it holds more than its allowance, or memory is short.
  std::unique_ptr<Arrivals> arrivals_;      // Only while `undecoded_`.
  TimePoint active_;
  TimePoint answered_at_ = kNever;  // Of the replies being collected, once an observed one has asked.
  Transport transport_;

  TaskList held_;
  std::atomic<size_t> inflated_ = 0;
  TimePoint holds_others_since_ = kNever;
  TimePoint next_heartbeat_ = kNever;
  TimePoint head_due_ = kNever;  // When the head that is arriving must be whole.
  std::unique_ptr<Extras> extras_;
  Dispatcher::Queues queues_;
  const uint64_t id_;
  const Address peer_;
  std::stop_source cancellation_;
  std::any application_state_;
  std::shared_ptr<ServerConnection> self_;
};

[[gnu::always_inline]] inline bool ServerConnection::MayRead() {
  // With no input waiting, one read is harmless and notices the peer's leaving.
  if (codec_->state().paused && !codec_->state().has_frames && !transport_.input().empty()) [[unlikely]] {
    return false;
  }
  const bool has_room = (calls_ < max_calls_ && call_bytes_ < max_call_bytes_ && unsubmitted_ == nullptr) ||
                        (reads_on() && calls_ < 2 * kMaxCalls && call_bytes_ < 2 * kMaxCallBytes);
  return has_room && !congested() && !opening_.load(std::memory_order_acquire);
}

}  // namespace trpc::internal
