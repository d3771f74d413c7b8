#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "trpc/internal/observe/observation.h"
#include "trpc/internal/server/cancellation.h"
#include "trpc/internal/server/router.h"
#include "trpc/runtime/actor/keyed_queue.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/task.h"
#include "trpc/server_context.h"

namespace trpc::internal {

template <typename Call>
class FilterPass;
class Messages;
class Stream;

// What a server connection's outbox holds.
struct Outgoing {
  enum class Kind : uint8_t {
    kReply,
    // A call that did not start, because too much output is unsent.
    kHeldCall,
    // A compressed call that did not start, because the connection's others have inflated to too much.
    kCompressedCall,
    // A server stream whose request has come, to be given to the dispatcher.
    kReadyStream,
    kPush,
  };

  Outgoing* next_in_outbox = nullptr;
  Kind kind = Kind::kReply;
  // What it has added to the connection's count of unsent bytes.
  size_t counted = 0;
};

// One request, from its frame to its reply. The holder of the connection's claim fills it and queues it; as a task it
// parses, calls the handler and serializes; then it goes through the outbox, once, and the holder frames and recycles
// it.
class ServerCall final : public ServerContext, public Task, public KeyedQueue::Job, public Outgoing, public PoolItem {
 public:
  static ServerCall& Take() { return *ObjectPool<ServerCall>::Take(); }
  void Recycle();

  Frame& request() { return request_; }
  Frame& reply() { return reply_; }
  // The bytes that it holds, its own and of input, which count against the connection's limit.
  size_t size() const { return size_; }
  const Route& route() const { return *route_; }
  Observation& observation() const { return observation_; }
  ServerConnection& server_connection() const { return *connection_; }

  void Admit(ServerConnection& connection, const Route& route, TimePoint arrival);
  // After Admit, if it has filters or has waited to be decoded: sheds it, or runs the filters that never wait. After an
  // error it must only be answered.
  Status Screen(TimePoint now);
  // Addresses reply() to the request. An error replaces its body and attachment.
  void ReadyReply(Status status);

  // Where it runs, and as what. The first two are plain tasks, which hold no turn.
  enum class Stage : uint8_t { kAwaitingRequest, kTask, kFindingKey, kJob };
  void Place(Stage stage, Executor& executor) {
    stage_ = stage;
    executor_ = &executor;
  }
  Executor& executor() const { return *executor_; }
  // Whether holding it back holds up other connections' calls too.
  bool holds_others() const;

  // Whether it can be cancelled by itself. Otherwise it goes by its connection's cancellation.
  bool cancellable() const { return cancellable_; }
  void set_cancellable(bool cancellable) { cancellable_ = cancellable; }
  Cancellation& own_cancellation() const { return cancellation_; }

  // After Admit.
  void OpenStream(bool compresses_each_message, bool client_awaits_open);
  // Null for a unary call. The connection takes it away when the call comes back.
  std::shared_ptr<Stream>& stream() { return stream_; }

  void Run() noexcept override;

 private:
  struct DeletePass {
    void operator()(FilterPass<IncomingCall>* pass) const;
  };

  void TimeStream();
  Status CheckStart(TimePoint coarse_now);
  // For a call that has queued, or is close to its limit.
  Status CheckWait(TimePoint coarse_now);
  Status Shed(TimePoint coarse_now, TimePoint& asked_at);
  Status EnterFilters();
  Status LeaveFilters(Status outcome);
  // Tells the shedder and the filters how the call ended. A filter that throws changes that.
  Status Account(Status outcome);
  bool compressed() const { return request_.format.compression != Compression::kNone; }
  Status Parse();
  void FindKey();
  void Invoke();
  Status Serialize();
  // The handler has ended, or will not run.
  void Answer(Status status);
  void End(Status status);
  Status ReadOnlyRequest();
  void AskForTurn();
  void EndStream(Status status);
  Status Expired() const;
  // From a catch block.
  Status Threw() const;

  const Route* route_ = nullptr;
  Executor* executor_ = nullptr;
  Messages* messages_ = nullptr;
  std::unique_ptr<FilterPass<IncomingCall>, DeletePass> pass_;
  TimePoint arrival_;
  TimePoint start_by_;
  // Zero unless it has queued for long enough to matter to the shedder.
  TimePoint started_late_;
  size_t size_ = 0;
  size_t message_bytes_ = 0;
  size_t inflated_ = 0;
  Stage stage_ = Stage::kTask;
  bool cancellable_ = false;
  mutable Cancellation cancellation_;
  std::shared_ptr<Stream> stream_;
  mutable Observation observation_;
};

}  // namespace trpc::internal
