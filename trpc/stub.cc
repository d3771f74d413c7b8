#include "trpc/stub.h"

#include "trpc/codec/body.h"
#include "trpc/codec/compression.h"
#include "trpc/codec/wire_code.h"
#include "trpc/internal/client/client_call.h"
#include "trpc/internal/client/cluster.h"
#include "trpc/internal/filter/interceptor.h"

namespace trpc {
namespace {

using internal::ClientCall;
using internal::Cluster;

ClientCall::Pointer NewCall(const Cluster& cluster, std::string_view method, const google::protobuf::Message& request,
                            const CallOptions& options) {
  ClientCall::Pointer call = cluster.NewCall(method, options);
  if (!call->frame.status.ok()) return call;
  if (Status status = WriteBody(request, call->frame.format, call->frame.body); !status.ok()) {
    call->Fail(std::move(status).WithWireCode(wire_code::kClientEncode).WithNotRun());
  }
  return call;
}

ClientCall::Pointer NewCall(const Cluster& cluster, std::string_view method, Buffer request,
                            const CallOptions& options) {
  ClientCall::Pointer call = cluster.NewCall(method, options);
  call->frame.body = std::move(request);
  return call;
}

// Leaves `call` null if it is one-way and the connection has taken it over.
Status Await(Cluster& cluster, ClientCall::Pointer& call, const CallOptions& options,
             google::protobuf::Message* reply) {
  internal::Waiter waiter;
  call->waiter = &waiter;
  if (!cluster.Start(*call, options.routing_key)) {
    std::ignore = call.release();
    return {};
  }
  waiter.Park();
  return call->Conclude(reply);
}

Status SendOneWay(Cluster& cluster, ClientCall::Pointer call, const CallOptions& options) {
  call->frame.one_way = true;
  call->extras = nullptr;
  return Await(cluster, call, options, nullptr);
}

}  // namespace

Status Stub::Call(std::string_view method, const google::protobuf::Message& request, google::protobuf::Message& reply,
                  const CallOptions& options) const {
  if (interceptor_ != nullptr) [[unlikely]] {
    return interceptor_->Call(method, request, &reply, options);
  }
  ClientCall::Pointer call = NewCall(*cluster_, method, request, options);
  return Await(*cluster_, call, options, &reply);
}

Result<Buffer> Stub::CallRaw(std::string_view method, Buffer request, const CallOptions& options) const {
  if (interceptor_ != nullptr) [[unlikely]] {
    Result<Buffer> reply(std::in_place);
    if (Status status = interceptor_->CallRaw(method, std::move(request), &*reply, options); !status.ok())
      return status;
    return reply;
  }
  if (cluster_->protocol().exchanges_messages()) {
    return Status(StatusCode::kUnimplemented, "this protocol has no replies; use SendRaw").WithNotRun();
  }
  ClientCall::Pointer call = NewCall(*cluster_, method, std::move(request), options);
  if (Status status = Await(*cluster_, call, options, nullptr); !status.ok()) return status;
  Frame& reply = call->frame;
  // A server may compress its reply as it likes, and the caller has only its own label.
  if (reply.format.compression != options.compression) [[unlikely]] {
    Status status = Decompress(reply.body, reply.format, call->max_reply_size);
    if (status.ok()) status = Compress(reply.body, {.compression = options.compression});
    if (!status.ok()) return std::move(status).WithWireCode(wire_code::kClientDecode);
  }
  return std::move(reply.body);
}

Status Stub::Send(std::string_view method, const google::protobuf::Message& request, const CallOptions& options) const {
  if (interceptor_ != nullptr) [[unlikely]] {
    return interceptor_->Call(method, request, nullptr, options);
  }
  return SendOneWay(*cluster_, NewCall(*cluster_, method, request, options), options);
}

Status Stub::SendRaw(std::string_view method, Buffer request, const CallOptions& options) const {
  if (interceptor_ != nullptr) [[unlikely]] {
    return interceptor_->CallRaw(method, std::move(request), nullptr, options);
  }
  return SendOneWay(*cluster_, NewCall(*cluster_, method, std::move(request), options), options);
}

void Stub::Start(std::string_view method, const google::protobuf::Message& request, const CallOptions& options,
                 std::unique_ptr<internal::AsyncReply> reply) const {
  if (interceptor_ != nullptr) [[unlikely]] {
    interceptor_->Start(method, request, options, std::move(reply));
    return;
  }
  ClientCall& call = *NewCall(*cluster_, method, request, options).release();
  call.async_reply = std::move(reply);
  call.resume = internal::ResumePoint::Here();
  cluster_->Start(call, options.routing_key);
}

}  // namespace trpc
