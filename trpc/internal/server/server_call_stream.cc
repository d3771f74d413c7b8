// What a call does differently when it is a stream. It starts, runs its handler and ends as any other.

#include <algorithm>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/limit.h"
#include "trpc/internal/server/messages.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/server/server_call.h"
#include "trpc/internal/server/server_connection.h"
#include "trpc/internal/stream/stream.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {

void ServerCall::TimeStream() {
  const ServiceConfig& config = connection_->server().config();
  // The service's `timeout` is meant for unary calls.
  deadline_ = config.disable_request_timeout ? kNever : Limit(arrival_, request_.timeout);
  start_by_ = std::min(deadline_, Limit(arrival_, config.queue_timeout));
}

void ServerCall::OpenStream(bool compresses_each_message, bool client_awaits_open) {
  const ServiceConfig& config = connection_->server().config();
  TimeStream();
  // Until its only request comes, a server stream is as idle as a connection with no call.
  const bool owes_request = route_->method.shape == CallShape::kServerStream && config.stream_read_timeout.count() == 0;
  stream_ = std::allocate_shared<Stream>(
      PoolAllocator<Stream>(),
      StreamOptions{.context = this,
                    .shape = route_->method.shape,
                    .format = request_.format,
                    .compresses_each_message = compresses_each_message,
                    .peer_awaits_open = client_awaits_open,
                    .window = config.stream_max_window_size,
                    .max_message_size = config.max_packet_size,
                    .read_timeout = owes_request ? config.idle_time : config.stream_read_timeout,
                    .deadline = deadline_});
}

Status ServerCall::ReadOnlyRequest() {
  message_bytes_ = Messages::kUnknownSize;
  if (route_->method.shape != CallShape::kServerStream || stream_->Read(messages_->request(), {})) return {};
  if (Status status = stream_->status(); !status.ok()) return status;
  return stream_->Failure(StatusCode::kInvalidArgument, wire_code::kStreamDecode, "the stream ended with no request");
}

void ServerCall::AskForTurn() {
  // The time that the request took to come is not time spent in a queue.
  arrival_ = std::min(Clock::now(), deadline_);
  start_by_ = std::min(deadline_, Limit(arrival_, connection_->server().config().queue_timeout));
  Worker::Current()->LeaveUserCode();
  connection_->Queue(*this);
}

void ServerCall::EndStream(Status status) {
  if (status.ok() && messages_ != nullptr && route_->method.shape == CallShape::kClientStream) {
    // The first message never waits. If it fails, so has the stream.
    std::ignore = stream_->Write(messages_->reply(), {});
  }
  End(stream_->EndHandler(std::move(status)));
}

}  // namespace trpc::internal
