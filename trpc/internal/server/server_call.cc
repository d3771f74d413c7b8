#include "trpc/internal/server/server_call.h"

#include <algorithm>
#include <utility>
#include <variant>

#include "trpc/codec/body.h"
#include "trpc/codec/wire_code.h"
#include "trpc/internal/exception_text.h"
#include "trpc/internal/limit.h"
#include "trpc/internal/server/messages.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/server/server_connection.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {

void ServerCall::Recycle() {
  request_.Clear();
  reply_.Clear();
  reply_compression_.reset();
  ObjectPool<ServerCall>::Put(this);
}

void ServerCall::Admit(ServerConnection& connection, const Route& route, TimePoint arrival) {
  connection_ = &connection;
  route_ = &route;
  arrival_ = arrival;
  size_ = sizeof *this + request_.body.size() + request_.attachment.size() + request_.text.size() +
          request_.metadata.byte_size();
  // Nobody could be told that a one-way call was dropped, so it never is.
  if (request_.one_way) {
    deadline_ = start_by_ = kNever;
    return;
  }
  const ServiceConfig& config = connection.server().config();
  const TimePoint callers = config.disable_request_timeout ? kNever : Limit(arrival, request_.timeout);
  deadline_ = std::min(callers, Limit(arrival, config.timeout));
  start_by_ = std::min(deadline_, Limit(arrival, config.queue_timeout));
}

void ServerCall::ReadyReply(Status status) {
  reply_.id = request_.id;
  reply_.format = reply_format();
  reply_.codec_state = request_.codec_state;
  if (status.ok()) return;
  reply_.status = std::move(status);
  reply_.body.Clear();
  reply_.attachment.Clear();
}

bool ServerCall::holds_others() const {
  return stage_ == Stage::kJob &&
         (route_->dispatch != Dispatch::kConnection || connection_->server().config().dispatch_pool_size > 0);
}

void ServerCall::Run() noexcept {
  const TraceScope trace(observation_.span().trace_id());
  Worker& worker = *Worker::Current();
  worker.fibers().set_label(route_->method.path.empty() ? "a raw handler" : route_->method.path.c_str());
  if (connection_->HoldIfCongested(*this)) [[unlikely]] {
    return;
  }
  // A job is not held: its queue limits how many run, and it may be what the inflated calls wait for.
  if (compressed() && stage_ != Stage::kJob && connection_->HoldIfInflated(*this)) [[unlikely]] {
    return;
  }
  Status status = CheckStart(stage_ == Stage::kTask ? worker.task_tick() : CoarseNow());
  if (status.ok() && !worker.fibers().ReserveSpare()) [[unlikely]] {
    status = Status(StatusCode::kResourceExhausted, "the server has no stack left for another handler").WithNotRun();
  }
  if (pass_ != nullptr && status.ok()) [[unlikely]] {
    status = EnterFilters();
  }
  if (status.ok()) status = Parse();
  if (!status.ok()) {
    stream_ != nullptr ? EndStream(std::move(status)) : End(std::move(status));
    return;
  }
  if (stage_ == Stage::kAwaitingRequest) [[unlikely]] {
    AskForTurn();
    return;
  }
  stage_ == Stage::kFindingKey ? FindKey() : Invoke();
}

[[gnu::always_inline]] inline Status ServerCall::CheckStart(TimePoint coarse_now) {
  if (!request_.one_way && connection_->closed()) return {StatusCode::kCancelled, "the connection is closed"};
  if (cancellation_.requested()) return {StatusCode::kCancelled, "the caller cancelled the call"};
  // The coarse clock has not ticked since the call arrived.
  if (coarse_now <= arrival_ && !HasPassed(start_by_, coarse_now)) [[likely]] {
    return {};
  }
  return CheckWait(coarse_now);
}

[[gnu::always_inline]] inline Status ServerCall::Parse() {
  if (route_->method.request_prototype == nullptr || messages_ != nullptr) return {};
  messages_ = &Messages::Take(route_->method, request_.body.size());
  if (stream_ != nullptr) [[unlikely]] {
    return ReadOnlyRequest();
  }
  const size_t max_size = connection_->server().config().max_packet_size;
  Status status = ReadBody(request_.body, request_.format, max_size, messages_->request());
  message_bytes_ = request_.body.size();
  if (compressed()) [[unlikely]] {
    inflated_ = message_bytes_;
    connection_->AddInflated(inflated_);
  }
  // A handler that waits should not keep the block that it shares with other calls.
  request_.body.Clear();
  if (!status.ok()) return std::move(status).WithWireCode(wire_code::kServerDecode);
  return {};
}

void ServerCall::FindKey() {
  uint64_t key = 0;
  try {
    key = route_->served->options.key(messages_ != nullptr ? KeyedCall{*this, &messages_->request(), nullptr}
                                                           : KeyedCall{*this, nullptr, &request_.body});
  } catch (...) {
    End(Threw());
    return;
  }
  // The connection's next call waits until this one is in its key's queue, which keeps the order.
  const Job::Finisher finisher(*this);
  connection_->server().dispatcher().SubmitWaiting(key, *this, connection_->handlers());
}

[[gnu::always_inline]] inline void ServerCall::Invoke() {
  const Method& method = route_->method;
  Service& service = *route_->served->service;
  observation_.NoteHandlerStarted();
  Status status;
  try {
    if (const auto* blocking = std::get_if<Method::Handler<Status>>(&method.handler)) [[likely]] {
      status = (*blocking)(service, *this, messages_->request(), messages_->reply());
    } else if (const auto* raw = std::get_if<Method::RawHandler>(&method.handler)) {
      status = (*raw)(*this, request_.body, reply_.body);
    } else {
      const auto async = std::get<Method::Handler<Future<Status>>>(method.handler);
      Future<Status> future = async(service, *this, messages_->request(), messages_->reply());
      if (!future.valid()) throw BrokenPromise();
      if (!future.ready()) {
        std::move(future).OnReady([this](Future<Status> done) {
          Status outcome;
          try {
            outcome = std::move(done).Get();
          } catch (...) {
            outcome = Threw();
          }
          Answer(std::move(outcome));
        });
        return;
      }
      status = std::move(future).Get();
    }
  } catch (...) {
    status = Threw();
  }
  Answer(std::move(status));
}

inline void ServerCall::Answer(Status status) {
  if (stream_ != nullptr) [[unlikely]] {
    EndStream(HasPassed(deadline_) ? Expired() : std::move(status).Relayed());
    return;
  }
  if (HasPassed(deadline_)) [[unlikely]] {
    End(Expired());
    return;
  }
  End(status.ok() ? Serialize() : std::move(status).Relayed());
}

[[gnu::always_inline]] inline Status ServerCall::Serialize() {
  if (messages_ == nullptr) return {};
  const google::protobuf::Message& reply = messages_->reply();
  if (request_.one_way) {
    message_bytes_ += reply.ByteSizeLong();
    return {};
  }
  const BodyFormat format = reply_format();
  Status status = WriteBody(reply, format, reply_.body);
  if (!status.ok()) return std::move(status).WithWireCode(wire_code::kServerEncode);
  message_bytes_ += format.compression == Compression::kNone ? reply_.body.size() : reply.ByteSizeLong();
  return {};
}

void ServerCall::End(Status status) {
  if (pass_ != nullptr || started_late_ != TimePoint()) [[unlikely]] {
    status = Account(std::move(status));
  }
  if (messages_ != nullptr) {
    std::exchange(messages_, nullptr)->Return(status.ok() ? message_bytes_ : Messages::kUnknownSize);
    if (inflated_ != 0) connection_->RemoveInflated(std::exchange(inflated_, 0));
  }
  ReadyReply(std::move(status));
  if (stage_ <= Stage::kTask) {
    Worker::Current()->LeaveUserCode();
    connection_->Reply(*this);
    return;
  }
  // The reply is queued before the key's next call can start, so that replies keep the order too.
  const Job::Finisher finisher(*this);
  connection_->Reply(*this);
}

Status ServerCall::Expired() const {
  // Otherwise the service's timeout came sooner. It does not apply to a stream.
  const bool heeds_caller = !connection_->server().config().disable_request_timeout;
  if (request_.kind == Frame::Kind::kOpen || (heeds_caller && deadline_ == Limit(arrival_, request_.timeout))) {
    return Status(StatusCode::kDeadlineExceeded, "the caller's deadline passed")
        .WithWireCode(wire_code::kCallerDeadline);
  }
  return Status(StatusCode::kDeadlineExceeded, "the service's timeout passed").WithWireCode(wire_code::kServerTimeout);
}

Status ServerCall::Threw() const {
  connection_->server().logger().Error("the handler of {} threw: {}", method(), CaughtExceptionText());
  // The exception's text stays in the log: it was not written for the caller.
  return Status(StatusCode::kInternal, "the handler threw an exception").WithWireCode(wire_code::kServerException);
}

}  // namespace trpc::internal
