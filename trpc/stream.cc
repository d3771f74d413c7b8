#include "trpc/stream.h"

#include "trpc/call_options.h"
#include "trpc/codec/wire_code.h"
#include "trpc/internal/server/server_call.h"
#include "trpc/internal/stream/stream.h"

namespace trpc::internal {
namespace {

bool Await(Stream::Written written) { return written.later.valid() ? std::move(written.later).Get() : written.queued; }

Future<bool> AsFuture(Stream::Written written) {
  return written.later.valid() ? std::move(written.later) : MakeReadyFuture(written.queued);
}

Future<bool> ReadWhenReady(std::shared_ptr<Stream> stream, MessageSink sink, ReadOptions options) {
  if (Future<> wait = stream->Refill(options); wait.valid()) co_await std::move(wait);
  co_return stream->Take(sink);
}

Future<Status> ReadToEnd(std::shared_ptr<Stream> stream, MessageSink reply, ReadOptions options, ReplyExtras* extras,
                         std::shared_ptr<StreamWatcher> watcher) {
  size_t count = 0;
  for (;; ++count) {
    const bool read = co_await ReadWhenReady(stream, count == 0 ? reply : MessageSink(), options);
    if (!read) break;
  }
  if (count != 1 && (reply.message != nullptr || reply.bytes != nullptr)) {
    stream->Abort(stream->Failure(StatusCode::kInternal, wire_code::kStreamDecode,
                                  "the server sent " + std::to_string(count) + " replies instead of one"));
  }
  if (extras != nullptr) *extras = {.metadata = stream->metadata(), .attachment = {}, .trailers = stream->trailers()};
  if (watcher != nullptr) watcher->OnEnd(*stream, /*finished=*/true);
  co_return stream->status();
}

}  // namespace

StreamEnd::StreamEnd(ServerContext& context) : stream_(static_cast<ServerCall&>(context).stream()) {
  TRPC_CHECK(stream_ != nullptr, "the call is not a stream");
}

Status StreamEnd::status() const { return stream_->status(); }
void StreamEnd::Cancel() const { stream_->Cancel(); }
Compression StreamEnd::read_compression() const { return stream_->read_compression(); }
void StreamEnd::Announce(const Metadata& more) const { stream_->Announce(more); }

bool StreamEnd::ReadInto(MessageSink sink, ReadOptions options) const { return stream_->Read(sink, options); }

Future<bool> StreamEnd::ReadIntoAsync(MessageSink sink, ReadOptions options) const {
  return stream_->has_taken() ? MakeReadyFuture(stream_->Take(sink)) : ReadWhenReady(stream_, sink, options);
}

bool StreamEnd::Put(const google::protobuf::Message& message, WriteOptions options) const {
  return Await(stream_->Write(message, options));
}
bool StreamEnd::Put(const Buffer& bytes, WriteOptions options) const { return Await(stream_->Write(bytes, options)); }

Future<bool> StreamEnd::PutAsync(const google::protobuf::Message& message, WriteOptions options) const {
  return AsFuture(stream_->Write(message, options));
}
Future<bool> StreamEnd::PutAsync(const Buffer& bytes, WriteOptions options) const {
  return AsFuture(stream_->Write(bytes, options));
}

ClientEnd& ClientEnd::operator=(ClientEnd&& other) noexcept {
  ClientEnd taken(std::move(other));
  std::swap(stream_, taken.stream_);
  std::swap(watcher_, taken.watcher_);
  std::swap(client_, taken.client_);
  std::swap(extras_, taken.extras_);
  return *this;
}

ClientEnd::~ClientEnd() {
  if (stream_ != nullptr) stream_->Cancel();
  if (watcher_ != nullptr) watcher_->OnEnd(*stream_, /*finished=*/false);
}

void ClientEnd::CloseWrites() const { stream_->CloseWrites(); }

Metadata ClientEnd::metadata(ReadOptions options) const {
  if (const Future<> wait = stream_->WhenOpen(options); wait.valid()) wait.Wait();
  return stream_->metadata();
}

Metadata ClientEnd::trailers() const { return stream_->trailers(); }

Future<Status> ClientEnd::Conclude(MessageSink reply, ReadOptions options) const {
  stream_->CloseWrites();
  return ReadToEnd(stream_, reply, options, extras_, watcher_);
}

}  // namespace trpc::internal
