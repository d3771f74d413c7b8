#pragma once

// One end of one stream, on any protocol: where its reader and writers meet the holder of its connection's claim.
//
// They share a queue each way under one lock. The reader and the holder take a whole queue at a time, so only writers
// lock for each message. A writer rings the holder only if it has not been rung since it last came, and nobody is woken
// who is not waiting. Timeouts are kept by the connection's one alarm, and by the stream's own only while it has no
// connection yet. Waits are ended outside the lock.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "trpc/codec/frame.h"
#include "trpc/internal/stream/message_queue.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/internal/spin_lock.h"
#include "trpc/runtime/internal/timer_queue.h"
#include "trpc/stream.h"

namespace trpc::internal {

class StreamTable;

struct StreamOptions {
  // The handler's, which holds the reply's metadata and format. Null on a client.
  ServerContext* context = nullptr;
  CallShape shape = CallShape::kBidiStream;
  // Of the requests.
  BodyFormat format{};
  bool compresses_each_message = false;
  // Whether the peer sends nothing until this end has announced itself.
  bool peer_awaits_open = false;
  uint32_t window = 0;
  size_t max_message_size = 0;
  std::chrono::milliseconds read_timeout{0};
  TimePoint deadline = kNever;
};

class Stream final : Alarm {
 public:
  explicit Stream(const StreamOptions& options);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // For any thread.

  const StreamOptions& options() const { return options_; }
  bool on_server() const { return options_.context != nullptr; }
  Status status();
  Metadata metadata();
  Metadata trailers();
  // A failure of this end's own. `server_code` is its wire code on a server.
  Status Failure(StatusCode code, int32_t server_code, std::string message) const;
  // Drops what is unread and ends every wait. The first failure stands.
  void Abort(Status failure);
  void Cancel();

  // For the reader.

  bool Read(MessageSink sink, ReadOptions options);
  // Whether Take has a message without a Refill.
  bool has_taken() const { return !taken_.empty(); }
  // Each returns a future only if it has to wait, and need not be called again after that.
  Future<> Refill(ReadOptions options);
  Future<> WhenOpen(ReadOptions options);
  // False at the end.
  bool Take(MessageSink sink);
  Compression read_compression() const { return read_compression_; }

  // For writers.

  // With a valid `later`, the outcome is not known yet.
  struct Written {
    bool queued = false;
    Future<bool> later{};
  };
  Written Write(const google::protobuf::Message& message, WriteOptions options);
  Written Write(Buffer bytes, WriteOptions options);
  void CloseWrites();
  // Has a server's kOpen sent, once. If it has been, `more` goes with the trailers.
  void Announce(const Metadata& more = {});
  // The handler has ended with `status`. Returns the stream's status, in which a failure outweighs success.
  Status EndHandler(Status status);

  // For the holder.

  // What this end has to say.
  struct News {
    std::optional<Metadata> open;
    uint64_t consumed = 0;
    MessageQueue messages;
    bool close = false;
    // There are messages or a close that were not asked for.
    bool more = false;
    Status failure;
    // When to call Expire.
    TimePoint due = kNever;
  };
  // It has to wait before it is attached, and keeps its reads' and writes' timeouts there meanwhile.
  void AwaitConnection(const std::shared_ptr<TimerQueue>& timers);
  // From Attach until Detach it rings `table`.
  void Attach(StreamTable& table, uint32_t id);
  void Detach();
  News Collect(bool with_messages);
  // Only once it has been announced.
  BodyFormat write_format() const { return write_format_; }
  void Receive(MessageQueue& messages);
  // The bytes that wait for its reader. A batch counts whole until the reader comes back for the next.
  size_t unread();
  void Grant(uint64_t window);
  // Takes window that its messages' bodies did not.
  void Charge(uint64_t window);
  void Open(Metadata metadata);
  // A client has closed its writes.
  void EndInput();
  // Nothing more can be said either way, but what has arrived can be read.
  void End(Status status, Metadata metadata = {}, Metadata trailers = {});
  // Aborts if a time has passed. Returns when to call it again.
  TimePoint Expire(TimePoint now);

 private:
  struct WaitingWrite {
    Buffer body;
    Compression compression;
    TimePoint due;
    Promise<bool> promise;
  };
  using WaitingWrites = std::list<WaitingWrite, PoolAllocator<WaitingWrite>>;
  class Locked;

  BodyFormat FormatFor(WriteOptions options);
  Written Queue(Status serialized, Buffer& body, Compression compression, Duration timeout);

  TimePoint Fire(TimePoint now) override;

  // Under the lock.
  TimePoint ExpireLocked(Locked& locked, TimePoint now);
  bool HasRoom() const;
  void Push(Buffer& body, Compression compression);
  void AnnounceLocked();
  Future<> Wait(Locked& locked, ReadOptions options, bool for_open);
  void AbortLocked(Locked& locked, Status failure);
  void Stop(Locked& locked);
  void Watch(Locked& locked, TimePoint due);
  TimePoint NextDue() const;
  void Ring();
  void CountUnread(size_t bytes);

  const StreamOptions options_;
  BodyFormat write_format_;
  std::atomic<bool> announced_;
  std::atomic<bool> aborted_ = false;

  // The reader's.
  MessageQueue taken_;
  Compression read_compression_ = Compression::kNone;
  size_t unreported_ = 0;  // Bytes consumed that the holder has not been told of.

  SpinLock lock_;
  bool rung_ = false;
  bool opened_ = false;  // The peer's kOpen has come.
  bool input_ended_ = false;
  bool writes_closed_ = false;
  bool owes_close_ = false;
  bool over_ = false;
  bool reader_awaits_open_ = false;
  uint32_t id_ = 0;
  StreamTable* table_ = nullptr;
  std::shared_ptr<TimerQueue> timers_;  // Set at most once.
  // One byte is lent until the peer's first grant, so that a client's first message need not wait for the connection.
  int64_t window_ = 1;
  bool granted_ = false;
  size_t outgoing_weight_ = 0;
  uint64_t consumed_ = 0;
  size_t unread_ = 0;
  MessageQueue outgoing_;
  MessageQueue incoming_;
  WaitingWrites waiting_writes_;
  TimePoint writes_due_ = kNever;  // None of them is due sooner. It is made exact only when it has passed.
  std::optional<Promise<>> reader_;
  TimePoint read_due_ = kNever;
  TimePoint watched_ = kNever;  // The holder will call Expire by then.
  std::optional<Metadata> announcement_;
  Status status_;
  Metadata metadata_;
  Metadata trailers_;  // On a server, the metadata that came too late for the announcement.
};

}  // namespace trpc::internal
