// How a stream starts on a client. It travels as a call, which ends when the stream does.

#include <algorithm>
#include <utility>

#include "trpc/internal/client/client_call.h"
#include "trpc/internal/client/cluster.h"
#include "trpc/internal/filter/interceptor.h"
#include "trpc/internal/stream/stream.h"
#include "trpc/stub.h"

namespace trpc {

internal::ClientEnd Stub::OpenEnd(std::string_view method, CallShape shape, const CallOptions& options,
                                  const google::protobuf::Message* only_request) const {
  if (interceptor_ != nullptr) [[unlikely]] {
    return interceptor_->OpenEnd(method, shape, options, only_request);
  }
  using internal::Stream;
  TRPC_CHECK(shape != CallShape::kUnary, "a stream's shape is not unary");
  const ClientConfig& config = cluster_->config();
  // The call's deadline, which has the configured timeout in it, holds only until the stream is on a connection.
  internal::ClientCall::Pointer call = cluster_->NewCall(method, options);
  auto stream = std::allocate_shared<Stream>(
      internal::PoolAllocator<Stream>(),
      internal::StreamOptions{
          .shape = shape,
          .format = call->frame.format,
          .compresses_each_message = cluster_->protocol().compresses_each_message(),
          .window = config.stream_max_window_size,
          .max_message_size = config.max_packet_size,
          .read_timeout = config.stream_read_timeout,
          .deadline = std::min(options.deadline, After(options.timeout.value_or(Duration::max())))});
  if (only_request != nullptr) {
    // The first message never waits. If it fails, so has the stream.
    std::ignore = stream->Write(*only_request, {});
    stream->CloseWrites();
  }
  if (cluster_->protocol().exchanges_messages()) {
    stream->End(Status(StatusCode::kUnimplemented, "this protocol has no streams").WithNotRun());
  } else {
    call->frame.kind = Frame::Kind::kOpen;
    call->frame.shape = shape;
    call->frame.window = config.stream_max_window_size;
    call->stream = stream;
    cluster_->NoteStream();
    cluster_->Start(*call.release(), options.routing_key);
  }
  return {std::move(stream), cluster_, options.reply_extras};
}

}  // namespace trpc
