#pragma once

// The ends of a stream of messages. A message type is a protobuf message, or Buffer for serialized bytes.

#include <concepts>
#include <memory>
#include <optional>
#include <utility>

#include "trpc/codec/format.h"
#include "trpc/codec/metadata.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/result.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace trpc {

class ServerContext;
struct ReplyExtras;

struct ReadOptions {
  // Replaces stream_read_timeout. If it passes, the stream fails. Duration::max() means none.
  std::optional<Duration> timeout{};
};

struct WriteOptions {
  // The longest to wait for the reader to make room. If it passes, the stream fails.
  Duration timeout = Duration::max();
  // False sends this message uncompressed, if the protocol can say so for one message.
  bool compress = true;
};

// In place of the message type of a direction that an end does not use.
struct NoMessages;

namespace internal {

class FilteredClient;
class Stream;

// Hears that a client's stream is over: when it is `finished`, and when its end is destroyed.
class StreamWatcher {
 public:
  virtual ~StreamWatcher() = default;
  virtual void OnEnd(Stream& stream, bool finished) = 0;
};

// Where a message that is read goes.
struct MessageSink {
  MessageSink() = default;  // Nowhere.
  MessageSink(google::protobuf::Message& message) : message(&message) {}
  MessageSink(Buffer& bytes) : bytes(&bytes) {}
  google::protobuf::Message* message = nullptr;
  Buffer* bytes = nullptr;
};

// What every end can do, apart from its message types.
class StreamEnd {
 public:
  // Why a read or a write returned false: OK if the stream ended well, or has not ended.
  Status status() const;
  // Fails the stream with kCancelled, unless it is over, and ends every wait on it.
  void Cancel() const;
  // For the reader: how the message that it last read was compressed on the wire.
  Compression read_compression() const;

 protected:
  explicit StreamEnd(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}
  // The stream of a handler's call.
  explicit StreamEnd(ServerContext& context);

  bool ReadInto(MessageSink sink, ReadOptions options) const;
  Future<bool> ReadIntoAsync(MessageSink sink, ReadOptions options) const;
  bool Put(const google::protobuf::Message& message, WriteOptions options) const;
  bool Put(const Buffer& bytes, WriteOptions options) const;
  Future<bool> PutAsync(const google::protobuf::Message& message, WriteOptions options) const;
  Future<bool> PutAsync(const Buffer& bytes, WriteOptions options) const;
  void Announce(const Metadata& more) const;

  std::shared_ptr<Stream> stream_;
};

// What only a client's end can do.
class ClientEnd : public StreamEnd {
 public:
  // `client` is kept, so that the stream may outlive the stub that opened it.
  ClientEnd(std::shared_ptr<Stream> stream, std::shared_ptr<const void> client, ReplyExtras* extras)
      : StreamEnd(std::move(stream)), client_(std::move(client)), extras_(extras) {}
  ClientEnd(ClientEnd&&) noexcept = default;
  ClientEnd& operator=(ClientEnd&& other) noexcept;
  // Cancels the stream unless it is over.
  ~ClientEnd();

  // Tells the server that no more messages follow. Never waits.
  void CloseWrites() const;
  // The server's initial metadata. Waits, as a read does, until it has come or the stream is over.
  Metadata metadata(ReadOptions options = {}) const;
  // Empty until the stream is over.
  Metadata trailers() const;

 protected:
  // Closes the writes and reads to the end. The first message, if `reply` is somewhere, must be the only one.
  Future<Status> Conclude(MessageSink reply, ReadOptions options) const;

 private:
  friend class FilteredClient;

  std::shared_ptr<StreamWatcher> watcher_;
  std::shared_ptr<const void> client_;
  ReplyExtras* extras_;
};

// One task at a time may read. Any number may write, also while another reads.
template <typename Base, typename In, typename Out>
class TypedEnd : public Base {
 public:
  // Waits for the next message. False if there will be none, and status() then says why.
  [[nodiscard]] bool Read(In& message, ReadOptions options = {}) const
    requires(!std::same_as<In, NoMessages>)
  {
    return this->ReadInto(message, options);
  }
  // `message` must live until the future is ready.
  Future<bool> ReadAsync(In& message, ReadOptions options = {}) const
    requires(!std::same_as<In, NoMessages>)
  {
    return this->ReadIntoAsync(message, options);
  }

  // Queues the message, and first waits while the reader is a whole window behind. False if the stream takes no more.
  bool Write(const Out& message, WriteOptions options = {}) const
    requires(!std::same_as<Out, NoMessages>)
  {
    return this->Put(message, options);
  }
  // Serializes `message` before it returns. Messages leave in the order of the calls.
  Future<bool> WriteAsync(const Out& message, WriteOptions options = {}) const
    requires(!std::same_as<Out, NoMessages>)
  {
    return this->PutAsync(message, options);
  }

 protected:
  explicit TypedEnd(Base base) : Base(std::move(base)) {}
  explicit TypedEnd(ServerContext& context) : Base(context) {}
};

}  // namespace internal

// A handler's end, and a cheap, copyable handle. The stream ends with the handler, after which reads and writes through
// any copy return false.
template <typename Request, typename Reply>
class ServerStream : public internal::TypedEnd<internal::StreamEnd, Request, Reply> {
 public:
  // The context must be that of a streaming method.
  explicit ServerStream(ServerContext& context) : ServerStream::TypedEnd(context) {}

  // Sends the context's reply_metadata() and `more` now, rather than with the first message. Once another task may be
  // reading or writing, only `more` is a safe way to add to them. What comes too late goes with the trailers.
  void SendMetadata(const Metadata& more = {}) const { this->Announce(more); }
};

template <typename Request>
using ServerReader = ServerStream<Request, NoMessages>;
template <typename Reply>
using ServerWriter = ServerStream<NoMessages, Reply>;

// A caller's end of a stream of replies. Destroying it cancels the stream.
template <typename Request, typename Reply>
class [[nodiscard]] ClientStream : public internal::TypedEnd<internal::ClientEnd, Reply, Request> {
 public:
  explicit ClientStream(internal::ClientEnd end) : ClientStream::TypedEnd(std::move(end)) {}

  // Closes the writes, drops the replies that are still unread, and waits for the handler's status.
  Status Finish(ReadOptions options = {}) const { return FinishAsync(options).Get(); }
  Future<Status> FinishAsync(ReadOptions options = {}) const { return this->Conclude({}, options); }
};

template <typename Reply>
using ClientReader = ClientStream<NoMessages, Reply>;

// A caller's end of a stream of requests that gets one reply. Destroying it cancels the stream.
template <typename Request, typename Reply>
class [[nodiscard]] ClientWriter : public internal::TypedEnd<internal::ClientEnd, NoMessages, Request> {
 public:
  explicit ClientWriter(internal::ClientEnd end) : ClientWriter::TypedEnd(std::move(end)) {}

  // Closes the writes and waits for the reply.
  Result<Reply> Finish(ReadOptions options = {}) const {
    Result<Reply> reply(std::in_place);
    if (Status status = this->Conclude(*reply, options).Get(); !status.ok()) reply = std::move(status);
    return reply;
  }
  Future<Result<Reply>> FinishAsync(ReadOptions options = {}) const {
    auto reply = std::make_unique<Reply>();
    Future<Status> concluded = this->Conclude(*reply, options);
    return std::move(concluded).Then([reply = std::move(reply)](Status status) {
      return status.ok() ? Result<Reply>(std::move(*reply)) : Result<Reply>(std::move(status));
    });
  }
};

}  // namespace trpc
