#include "trpc/internal/stream/stream.h"

#include <google/protobuf/message.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "trpc/codec/body.h"
#include "trpc/codec/compression.h"
#include "trpc/codec/wire_code.h"
#include "trpc/internal/stream/stream_table.h"
#include "trpc/server_context.h"

namespace trpc::internal {
namespace {

// Writers wait when this much is queued for the connection, whatever the window. It is the size of their batches.
constexpr size_t kMostOutgoing = size_t{64} << 10;
// About a frame's header, so that empty messages count too.
constexpr size_t kMessageWeight = 16;
// The longest before a stream's own alarm first looks at its times. Most are attached by then.
constexpr std::chrono::milliseconds kFirstLook(10);

}  // namespace

// Holds the lock, and once it is released ends the waits that were given to it.
class Stream::Locked {
 public:
  explicit Locked(Stream& stream) : stream_(stream) { stream_.lock_.lock(); }
  Locked(Stream& stream, std::adopt_lock_t /*held*/) : stream_(stream) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    stream_.lock_.unlock();
    // Two waits may set it in either order, so neither may put it off for long.
    if (alarm_ != kNever) stream_.timers_->Set(stream_, std::min(alarm_, After(kFirstLook)));
    if (reader_) reader_->SetValue();
    for (WaitingWrite& write : queued_) write.promise.SetValue(true);
    for (WaitingWrite& write : refused_) write.promise.SetValue(false);
  }

  void WakeReader() {
    if (stream_.reader_) reader_.swap(stream_.reader_);
    stream_.read_due_ = kNever;
  }
  void AdmitWrites() {
    WaitingWrites& waiting = stream_.waiting_writes_;
    while (!waiting.empty() && stream_.HasRoom()) {
      stream_.Push(waiting.front().body, waiting.front().compression);
      queued_.splice(queued_.end(), waiting, waiting.begin());
    }
  }
  void RefuseWrites() { refused_.splice(refused_.end(), stream_.waiting_writes_); }
  void SetAlarm(TimePoint due) { alarm_ = due; }

 private:
  Stream& stream_;
  TimePoint alarm_ = kNever;
  std::optional<Promise<>> reader_;
  WaitingWrites queued_;
  WaitingWrites refused_;
};

Stream::Stream(const StreamOptions& options)
    : options_(options), write_format_(options_.format), announced_(!on_server()) {}

Stream::~Stream() {
  if (timers_ != nullptr) timers_->Cancel(*this);
}

Status Stream::status() {
  const std::lock_guard lock(lock_);
  return status_;
}

Metadata Stream::metadata() {
  const std::lock_guard lock(lock_);
  return metadata_;
}

Metadata Stream::trailers() {
  const std::lock_guard lock(lock_);
  return trailers_;
}

Status Stream::Failure(StatusCode code, int32_t server_code, std::string message) const {
  return Status(code, std::move(message))
      .WithWireCode(server_code + (on_server() ? 0 : wire_code::kClientStreamOffset));
}

void Stream::Abort(Status failure) {
  Locked locked(*this);
  AbortLocked(locked, std::move(failure));
}

void Stream::Cancel() {
  Locked locked(*this);
  if (over_) return;
  AbortLocked(locked, Status(StatusCode::kCancelled, "the stream was cancelled").WithWireCode(wire_code::kCancelled));
}

void Stream::AbortLocked(Locked& locked, Status failure) {
  if (status_.ok()) status_ = std::move(failure);
  aborted_.store(true, std::memory_order_relaxed);
  incoming_ = {};
  CountUnread(0);
  Stop(locked);
  Ring();
}

void Stream::Stop(Locked& locked) {
  over_ = input_ended_ = writes_closed_ = true;
  locked.WakeReader();
  locked.RefuseWrites();
}

inline void Stream::Ring() {
  // Under the lock, since only being attached keeps the connection and its runtime alive.
  if (table_ != nullptr && !std::exchange(rung_, true)) table_->Ring(id_);
}

inline void Stream::CountUnread(size_t bytes) {
  if (table_ == nullptr || bytes == unread_ || !on_server()) return;
  table_->AddUnread(bytes - unread_);
  unread_ = bytes;
}

size_t Stream::unread() {
  const std::lock_guard lock(lock_);
  return unread_;
}

void Stream::Watch(Locked& locked, TimePoint due) {
  if (due >= watched_) return;
  if (table_ == nullptr && timers_ != nullptr) locked.SetAlarm(due);
  Ring();
}

// Reading.

bool Stream::Read(MessageSink sink, ReadOptions options) {
  if (!has_taken()) {
    if (const Future<> wait = Refill(options); wait.valid()) wait.Wait();
  }
  return Take(sink);
}

Future<> Stream::Refill(ReadOptions options) {
  if (has_taken()) return {};
  Locked locked(*this);
  if (options_.peer_awaits_open) AnnounceLocked();
  CountUnread(incoming_.bytes());
  if (!incoming_.empty() || input_ended_) return {};
  return Wait(locked, options, /*for_open=*/false);
}

Future<> Stream::WhenOpen(ReadOptions options) {
  Locked locked(*this);
  return opened_ || input_ended_ ? Future<>() : Wait(locked, options, /*for_open=*/true);
}

Future<> Stream::Wait(Locked& locked, ReadOptions options, bool for_open) {
  if (reader_) {
    AbortLocked(locked, {StatusCode::kFailedPrecondition, "two reads wait on one stream"});
    return {};
  }
  if (options.timeout || options_.read_timeout.count() > 0) {
    read_due_ = After(options.timeout.value_or(options_.read_timeout));
    Watch(locked, read_due_);
  }
  reader_awaits_open_ = for_open;
  return reader_.emplace().GetFuture();
}

bool Stream::Take(MessageSink sink) {
  if (!has_taken()) {
    const std::lock_guard lock(lock_);
    CountUnread(incoming_.bytes());
    taken_.Append(incoming_);
  }
  if (!has_taken() || aborted_.load(std::memory_order_relaxed)) return false;
  Buffer body;
  BodyFormat format{.content_type = options_.format.content_type, .compression = taken_.Pop(body)};
  read_compression_ = format.compression;
  unreported_ += body.size();
  if (unreported_ > options_.window / 4) [[unlikely]] {
    const std::lock_guard lock(lock_);
    consumed_ += std::exchange(unreported_, 0);
    Ring();
  }
  Status status;
  if (sink.message != nullptr) {
    // Parsing protobuf clears the message by itself.
    if (format.content_type != ContentType::kProtobuf) sink.message->Clear();
    status = ReadBody(body, format, options_.max_message_size, *sink.message);
  } else if (sink.bytes != nullptr) {
    status = Decompress(body, format, options_.max_message_size);
    *sink.bytes = std::move(body);
  }
  if (status.ok()) return true;
  const bool too_large = status.code() == StatusCode::kResourceExhausted;
  Abort(Failure(on_server() || too_large ? status.code() : StatusCode::kInternal,
                too_large ? wire_code::kStreamTooLarge : wire_code::kStreamDecode, std::string(status.message())));
  return false;
}

// Writing.

inline BodyFormat Stream::FormatFor(WriteOptions options) {
  if (!announced_.load(std::memory_order_acquire)) Announce();
  BodyFormat format = write_format_;
  if (!options.compress && options_.compresses_each_message) format.compression = Compression::kNone;
  return format;
}

Stream::Written Stream::Write(const google::protobuf::Message& message, WriteOptions options) {
  const BodyFormat format = FormatFor(options);
  Buffer body;
  return Queue(WriteBody(message, format, body), body, format.compression, options.timeout);
}

Stream::Written Stream::Write(Buffer bytes, WriteOptions options) {
  const BodyFormat format = FormatFor(options);
  return Queue(Compress(bytes, format), bytes, format.compression, options.timeout);
}

inline Stream::Written Stream::Queue(Status serialized, Buffer& body, Compression compression, Duration timeout) {
  if (body.size() > UINT32_MAX) serialized = {StatusCode::kResourceExhausted, "a message is over 4 GiB"};
  if (!serialized.ok()) [[unlikely]] {
    Abort(Failure(serialized.code(), wire_code::kStreamEncode, std::string(serialized.message())));
    return {};
  }
  lock_.lock();
  if (!writes_closed_ && HasRoom() && waiting_writes_.empty()) [[likely]] {
    Push(body, compression);
    lock_.unlock();
    return {.queued = true};
  }
  Locked locked(*this, std::adopt_lock);
  if (writes_closed_) return {};
  const TimePoint due = After(timeout);
  writes_due_ = waiting_writes_.empty() ? due : std::min(writes_due_, due);
  waiting_writes_.push_back({std::move(body), compression, due, {}});
  Watch(locked, due);
  return {.later = waiting_writes_.back().promise.GetFuture()};
}

inline bool Stream::HasRoom() const { return window_ > 0 && outgoing_weight_ < kMostOutgoing; }

inline void Stream::Push(Buffer& body, Compression compression) {
  window_ -= static_cast<int64_t>(body.size());
  outgoing_weight_ += body.size() + kMessageWeight;
  outgoing_.Push(std::move(body), compression);
  Ring();
}

void Stream::CloseWrites() {
  const std::lock_guard lock(lock_);
  if (std::exchange(writes_closed_, true)) return;
  owes_close_ = true;
  Ring();
}

void Stream::Announce(const Metadata& more) {
  const std::lock_guard lock(lock_);
  const bool late = announced_.load(std::memory_order_relaxed);
  AnnounceLocked();
  (late ? trailers_ : *announcement_).AddAll(more);
}

void Stream::AnnounceLocked() {
  if (announced_.load(std::memory_order_relaxed)) return;
  announcement_ = std::exchange(options_.context->reply_metadata(), {});
  write_format_ = options_.context->reply_format();
  announced_.store(true, std::memory_order_release);
  Ring();
}

Status Stream::EndHandler(Status status) {
  Locked locked(*this);
  if (options_.peer_awaits_open) AnnounceLocked();
  // From here on the context is not touched. Metadata that is too late for the announcement goes with the trailers.
  if (announced_.exchange(true)) {
    options_.context->reply_trailers().AddAll(options_.context->reply_metadata());
    options_.context->reply_trailers().AddAll(trailers_);
    options_.context->reply_metadata().Clear();
  }
  if (status.ok()) status = Status(status_).Relayed();
  if (status.ok() && !waiting_writes_.empty()) {
    status = {StatusCode::kInternal, "the handler ended while a write was waiting for the reader"};
  }
  aborted_.store(true, std::memory_order_relaxed);
  incoming_ = {};
  Stop(locked);
  return status;
}

// The holder's side.

void Stream::AwaitConnection(const std::shared_ptr<TimerQueue>& timers) {
  Locked locked(*this);
  if (timers_ == nullptr) timers_ = timers;
  Watch(locked, NextDue());
}

void Stream::Attach(StreamTable& table, uint32_t id) {
  const std::lock_guard lock(lock_);
  table_ = &table;
  id_ = id;
  if (!on_server() || options_.deadline != kNever) Ring();
}

void Stream::Detach() {
  const std::lock_guard lock(lock_);
  CountUnread(0);
  table_ = nullptr;
  outgoing_ = {};
}

Stream::News Stream::Collect(bool with_messages) {
  News news;
  Locked locked(*this);
  rung_ = false;
  news.open.swap(announcement_);
  news.consumed = std::exchange(consumed_, 0);
  news.failure = status_;
  if (with_messages) {
    news.messages.Append(outgoing_);
    outgoing_weight_ = 0;
    news.close = waiting_writes_.empty() && std::exchange(owes_close_, false);
    locked.AdmitWrites();
  } else {
    news.more = !outgoing_.empty() || owes_close_;
  }
  news.due = watched_ = std::min(watched_, NextDue());
  return news;
}

void Stream::Receive(MessageQueue& messages) {
  Locked locked(*this);
  if (input_ended_) {
    messages = {};
    return;
  }
  CountUnread(unread_ + messages.bytes());
  incoming_.Append(messages);
  locked.WakeReader();
}

void Stream::Grant(uint64_t window) {
  // Far from overflow, however many grants a peer adds.
  constexpr int64_t kEndless = int64_t{1} << 61;
  Locked locked(*this);
  if (!std::exchange(granted_, true)) {
    --window_;
    if (!outgoing_.empty() || owes_close_) Ring();
  }
  window_ = std::min(window_ + static_cast<int64_t>(std::min<uint64_t>(window, kEndless)), kEndless);
  locked.AdmitWrites();
}

void Stream::Charge(uint64_t window) {
  const std::lock_guard lock(lock_);
  window_ -= static_cast<int64_t>(window);
}

void Stream::Open(Metadata metadata) {
  Locked locked(*this);
  opened_ = true;
  metadata_ = std::move(metadata);
  if (reader_awaits_open_) locked.WakeReader();
}

void Stream::EndInput() {
  Locked locked(*this);
  input_ended_ = true;
  locked.WakeReader();
}

void Stream::End(Status status, Metadata metadata, Metadata trailers) {
  Locked locked(*this);
  if (over_) return;
  status_ = std::move(status);
  if (!opened_) metadata_ = std::move(metadata);
  trailers_ = std::move(trailers);
  Stop(locked);
}

TimePoint Stream::NextDue() const {
  if (over_) return kNever;
  return std::min({options_.deadline, read_due_, waiting_writes_.empty() ? kNever : writes_due_});
}

TimePoint Stream::Expire(TimePoint now) {
  Locked locked(*this);
  return watched_ = ExpireLocked(locked, now);
}

TimePoint Stream::Fire(TimePoint now) {
  Locked locked(*this);
  // The deadline is left to the waiting call, which can say that it was not run.
  return table_ == nullptr && NextDue() != options_.deadline ? ExpireLocked(locked, now) : kNever;
}

TimePoint Stream::ExpireLocked(Locked& locked, TimePoint now) {
  constexpr StatusCode kLate = StatusCode::kDeadlineExceeded;
  if (writes_due_ <= now) {
    writes_due_ = kNever;
    for (const WaitingWrite& write : waiting_writes_) writes_due_ = std::min(writes_due_, write.due);
  }
  const TimePoint due = NextDue();
  if (due > now) return due;
  if (due == options_.deadline) {
    AbortLocked(locked, Status(kLate, "the stream's deadline passed")
                            .WithWireCode(on_server() ? wire_code::kCallerDeadline : wire_code::kClientTimeout));
  } else if (due == read_due_) {
    AbortLocked(locked, Failure(kLate, wire_code::kStreamReadTimeout, "no message came within the read's timeout"));
  } else {
    AbortLocked(locked,
                Failure(kLate, wire_code::kStreamWriteTimeout, "the reader made no room within the write's timeout"));
  }
  return kNever;
}

}  // namespace trpc::internal
