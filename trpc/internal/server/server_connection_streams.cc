// The calls of a server connection that can end one by one: streams, and unary calls whose protocol can cancel them.

#include <fmt/core.h>

#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/server/server_connection.h"

namespace trpc::internal {

ServerConnection::Extras& ServerConnection::extras() {
  if (extras_ == nullptr) extras_ = std::make_unique<Extras>();
  return *extras_;
}

Status ServerConnection::CheckStreams(const Frame& request) {
  const bool opens = request.kind == Frame::Kind::kOpen;
  // The router prefers the handler of any stream, for the sake of wires that do not say what a call is.
  if (!opens && last_route_->method.path == Method::kAnyStream) {
    last_route_ = server_.router().Find(Method::kAnyCall);
  }
  if (opens != (last_route_->method.shape != CallShape::kUnary)) {
    constexpr size_t kLongestQuote = 200;
    return Status(StatusCode::kUnimplemented, fmt::format("{} is {}a streaming method",
                                                          request.method.substr(0, kLongestQuote), opens ? "not " : ""))
        .WithWireCode(wire_code::kNoMethod);
  }
  if (!takes_calls()) {
    // A one-way call cannot be refused, so its sender is slowed instead.
    flooded_ |= request.one_way;
    if (!request.one_way) {
      return Status(StatusCode::kResourceExhausted, "the server is short of memory")
          .WithWireCode(wire_code::kServerOverload)
          .WithNotRun();
    }
  }
  // Such a call is read only because the streams or their windows must be.
  if (reads_on() && (calls_ >= kMaxCalls || call_bytes_ >= kMaxCallBytes) && !request.one_way) {
    return Status(StatusCode::kResourceExhausted, "the connection has too many calls waiting").WithNotRun();
  }
  if (!opens) return {};
  if (closed()) return {StatusCode::kCancelled, "the connection is closed"};
  if (stream_count() >= server_.config().max_stream_num) {
    return Status(StatusCode::kResourceExhausted, "the connection has max_stream_num streams open").WithNotRun();
  }
  if (extras().cancellable.contains(request.id)) return {StatusCode::kInvalidArgument, "the stream's id is in use"};
  return {};
}

void ServerConnection::Track(ServerCall& call) {
  if (call.request().one_way) return;
  Extras& extras = this->extras();
  call.set_cancellable(extras.cancellable.try_emplace(call.request().id, &call).second);
  if (call.request().kind != Frame::Kind::kOpen) return;
  call.OpenStream(protocol_->compresses_each_message(), codec_->state().client_awaits_open);
  if (extras.streams == nullptr)
    extras.streams = std::make_unique<StreamTable>(transport_, static_cast<StreamOwner&>(*this));
  extras.streams->Add(*call.stream(), call.request());
  ++extras.stream_count;
}

void ServerConnection::Untrack(ServerCall& call) {
  if (const std::shared_ptr<Stream> stream = std::move(call.stream())) {
    --extras_->stream_count;
    call.reply().kind = Frame::Kind::kClose;
    // One that was reset gets no reply.
    call.request().one_way = !extras_->streams->Finish(*stream, call.request().id, *codec_);
  }
  if (!call.own_cancellation().requested()) extras_->cancellable.erase(call.request().id);
  call.own_cancellation().Reset();
  call.set_cancellable(false);
}

void ServerConnection::Deliver(Frame& frame) {
  if (frame.kind == Frame::Kind::kCancel) {
    Cancel(frame.id, {StatusCode::kCancelled, "the caller cancelled the call"});
  } else if (StreamTable* table = streams()) {
    table->Deliver(frame);
  }
}

void ServerConnection::Cancel(uint32_t id, Status cause) {
  const auto found = extras().cancellable.extract(id);
  if (!found) return;
  ServerCall& call = *found.mapped();
  // First, so that a handler whose read fails finds its call cancelled.
  call.own_cancellation().Request(handlers());
  if (call.stream() == nullptr) return;
  extras_->streams->Remove(*call.stream(), id);
  call.stream()->Abort(std::move(cause));
}

void ServerConnection::CancelAll() {
  if (extras_ == nullptr) return;
  const Status cause =
      Status(StatusCode::kCancelled, "the connection is closed").WithWireCode(wire_code::kStreamNetwork);
  for (auto call = extras_->cancellable.begin(); call != extras_->cancellable.end();) Cancel((call++)->first, cause);
}

}  // namespace trpc::internal
