#pragma once

// A connection from one poller to one endpoint. It connects when it has a call to send, and after a failed attempt
// refuses calls for a while, longer each time. All its calls share one alarm. The Place may find a call that fails
// here another way, so a request stays whole until it is answered.
//
// While its codec is retiring, the calls under way finish here and new ones go to a relief connection that it owns.

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <cstdint>
#include <memory>

#include "trpc/codec/codec.h"
#include "trpc/internal/client/backend.h"
#include "trpc/internal/client/client_call.h"
#include "trpc/internal/stream/stream_table.h"
#include "trpc/runtime/internal/spin_lock.h"
#include "trpc/runtime/net/internal/outbox.h"
#include "trpc/runtime/net/internal/transport.h"

namespace trpc::internal {

class Cluster;

class ClientConnection final : IoHandler, StreamOwner {
 public:
  enum class Role : uint8_t {
    // Carries any number of calls.
    kShared,
    // Never connects. It keeps the deadlines and cancellations of the calls that wait for a pooled one.
    kLobby,
    // Carries one call at a time.
    kPooled,
  };

  ClientConnection(Backend& backend, Role role, ClientConnection* relieved = nullptr);

  // For any thread.

  // False if it has closed for good. With `write_now`, a thread outside the runtime writes the request itself.
  bool Hand(ClientCall& call, bool write_now);
  void Notify() const { transport_.slot().Notify(kNotice, Lane::kInput); }
  void ForgetBackoff() { retry_at_.store(TimePoint(), std::memory_order_relaxed); }
  // Whether a one-way call of this size may be left without waiting for it to be sent.
  bool TakeCredit(size_t size) { return credit_.fetch_sub(static_cast<int64_t>(size), std::memory_order_relaxed) > 0; }
  void Cancel(ClientCall& call);

 private:
  // Calls beyond this much output stay whole, so that they can still time out or go elsewhere without having been sent.
  static constexpr size_t kOutputLimit = size_t{1} << 20;

  enum class State : uint8_t { kDisconnected, kConnecting, kHandshaking, kOpen };
  template <ClientCall::ListHook ClientCall::* kHook>
  using CallList =
      boost::intrusive::list<ClientCall, boost::intrusive::member_hook<ClientCall, ClientCall::ListHook, kHook>>;

  void OnEvents(uint32_t events) override;
  void Admit(ClientCall& call);
  void Encode(ClientCall& call);
  Status EncodeCopy(const Frame& request);
  bool MaySend() {
    return transport_.output().size() < kOutputLimit && !codec_->state().full && !codec_->state().retiring;
  }
  bool MayRead();
  Status ReadReplies();
  Status DecodeReplies();
  // For an error from Decode. Returns why the connection ends.
  Status OnDecodeError(Status error);
  // After a write has failed: takes the replies, and the goodbye, that had already arrived.
  void ReadRest();
  Status EncodeStream(ClientCall& call);
  // Takes a frame for a stream.
  void Deliver(Frame& frame);
  void NoteProgress(const Frame& frame);
  void OnStreamOver(uint32_t id, Status status) override;
  // Lets the codec answer what it has just decoded from `received` bytes.
  Status Answer(size_t received);
  Status CheckHead();
  void SendHeartbeatIfSilent();
  void Retire();
  // Moves an unsent call to another connection of the same backend.
  void PassOn(ClientCall& call, ClientConnection& other);
  void PassOnToPool();
  void ReturnToPoolIfDone();
  Status WriteRequests();
  // Takes the call out of every list.
  void Release(ClientCall& call);
  // For a released call whose attempt has failed here. Whether it has been sent again; if not, `failure` is left as its
  // caller should see it. `replied` says that the failure is the server's word.
  bool Retry(ClientCall& call, Status& failure, bool replied);
  void Fail(ClientCall& call, Status status, bool replied = false);
  // The same, and tells the server if it has the call.
  void GiveUp(ClientCall& call, Status status);
  void FailCancelled();
  void FailExpired();
  void Connect();
  bool connecting() const { return state_ == State::kConnecting || state_ == State::kHandshaking; }
  void ContinueConnecting();
  void OnConnectFailed(Status cause);
  void Disconnect(const Status& cause);
  void CloseIfDone(uint32_t events);
  bool finished() {
    return sent_.empty() && transport_.output().empty() && (codec_ == nullptr || !codec_->state().holds_output);
  }
  bool idle() { return finished() && unsent_.empty(); }

  Cluster& cluster_;
  Backend& backend_;
  Outbox<ClientCall> outbox_;
  std::atomic<TimePoint> retry_at_{};
  std::atomic<int64_t> credit_ = 0;
  State state_ = State::kDisconnected;
  const Role role_;
  bool leased_ = false;      // It is pooled, and has been given a call.
  bool gave_up_ = false;     // That call was sent, and ended without its reply.
  bool was_paused_ = false;  // The codec left input that it could not use yet.
  bool probing_ = false;     // One of its streams may be the probe of an ejected backend.
  uint32_t last_id_ = 0;
  uint32_t id_at_connect_ = 0;
  Transport transport_;
  std::unique_ptr<Codec> codec_;
  absl::flat_hash_map<uint32_t, ClientCall*> sent_;
  std::unique_ptr<StreamTable> streams_;
  CallList<&ClientCall::unsent_hook> unsent_;
  size_t unsent_bytes_ = 0;
  boost::intrusive::multiset<ClientCall,
                             boost::intrusive::member_hook<ClientCall, ClientCall::SetHook, &ClientCall::deadline_hook>>
      by_deadline_;
  TimePoint active_;  // When it last had work, or began to connect.
  TimePoint head_due_ = kNever;
  TimePoint heartbeat_due_ = kNever;  // Never just after input.
  size_t unsent_answers_ = 0;         // Of the output, roughly what the codec has said by itself.

  SpinLock cancelled_lock_;
  CallList<&ClientCall::cancelled_hook> cancelled_;
  std::atomic<bool> has_cancelled_ = false;

  Duration backoff_{};
  Status connect_failure_;

  std::unique_ptr<ClientConnection> relief_;
  ClientConnection* const relieved_;  // Its owner, if it is a relief.
  std::atomic<bool> relief_closed_ = false;
};

}  // namespace trpc::internal
