#include "trpc/internal/client/client_call.h"

#include <utility>

#include "trpc/codec/body.h"
#include "trpc/codec/wire_code.h"
#include "trpc/internal/client/place.h"
#include "trpc/internal/client/race.h"
#include "trpc/internal/observe/client_observer.h"
#include "trpc/internal/observe/service_observer.h"
#include "trpc/internal/stream/stream.h"

namespace trpc::internal {

void ClientCall::Recycle::operator()(ClientCall* call) const {
  call->frame.Clear();
  call->cancellation = {};
  call->waiter = nullptr;
  ObjectPool<ClientCall>::Put(call);
}

void ClientCall::End(Executor* fallback) {
  if (backend != nullptr) backend->place().Finish(*this);
  if (waiter != nullptr) {
    waiter->Wake();
    return;
  }
  if (async_reply == nullptr) {
    if (race != nullptr) {
      std::exchange(race, nullptr)->OnAttemptEnd(*this, fallback);
      return;
    }
    if (observation) EndObserving();
    if (stream != nullptr) std::exchange(stream, nullptr)->End(std::move(frame.status));
    Recycle()(this);
    return;
  }
  if (resume) {
    std::move(resume).Post(*this);
    return;
  }
  fallback != nullptr ? fallback->Post(*this) : Run();
}

void ClientCall::Fail(Status status) {
  frame.status = std::move(status).WithContext(frame.method.substr(frame.method.starts_with('/') ? 1 : 0));
  frame.metadata.Clear();
  frame.trailers.Clear();
  frame.attachment.Clear();
}

Status ClientCall::Conclude(google::protobuf::Message* reply) {
  if (frame.status.ok() && reply != nullptr) {
    if (Status status = ReadBody(frame.body, frame.format, max_reply_size, *reply); !status.ok()) {
      Fail(Status(StatusCode::kInternal, std::string(status.message())).WithWireCode(wire_code::kClientDecode));
    }
  }
  if (observation) EndObserving();
  if (extras != nullptr) *extras = {std::move(frame.metadata), std::move(frame.attachment), std::move(frame.trailers)};
  return std::move(frame.status);
}

void ClientCall::BeginObserving(const std::shared_ptr<const ClientObserver>& client) {
  // Only a future's call may end after its client is gone. The others are spared the shared count.
  observer =
      async_reply != nullptr ? client : std::shared_ptr<const ClientObserver>(std::shared_ptr<void>(), client.get());
  observation.BeginClientCall(client->service.Find(frame.method), frame.metadata, started);
}

void ClientCall::EndObserving() {
  observation.End({.reply = frame, .method = frame.method, .stream = stream != nullptr, .target = observer->target},
                  Clock::now());
  observer.reset();
}

void ClientCall::Run() noexcept {
  const std::unique_ptr<AsyncReply> reply = std::move(async_reply);
  Status status = Conclude(&reply->message());
  Recycle()(this);
  reply->Finish(std::move(status));
}

Status TimedOut(const ClientCall& call) {
  if (call.inherited_deadline) {
    return Status(StatusCode::kDeadlineExceeded, "the deadline passed").WithWireCode(wire_code::kInheritedDeadline);
  }
  return Status(StatusCode::kDeadlineExceeded, "no reply within the timeout").WithWireCode(wire_code::kClientTimeout);
}

Status Cancelled() {
  return Status(StatusCode::kCancelled, "the call was cancelled").WithWireCode(wire_code::kCancelled);
}

}  // namespace trpc::internal
