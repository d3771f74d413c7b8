#include "trpc/internal/filter/filtered_client.h"

#include <google/protobuf/message.h>

#include <algorithm>
#include <atomic>
#include <string>

#include "trpc/internal/client/cluster.h"
#include "trpc/internal/limit.h"
#include "trpc/internal/stream/stream.h"

namespace trpc::internal {

using google::protobuf::Message;

// One call's way through the filters, with the options that they change. `method` and the routing key must outlive it.
class FilteredClient::Trip {
 public:
  // The configured timeout does not limit a stream.
  static TimePoint ConfiguredLimit(const FilteredClient& client, CallShape shape) {
    return shape == CallShape::kUnary ? Limit(Clock::now(), client.timeout_) : kNever;
  }

  Trip(const FilteredClient& client, std::string_view method, CallShape shape, bool one_way, const CallOptions& options)
      : options_(options),
        callers_extras_(one_way ? nullptr : options.reply_extras),
        timeout_at_(options.timeout ? After(*options.timeout) : ConfiguredLimit(client, shape)),
        pass_(*client.chain_, {.entry = client.chain_->entry,
                               .shape = shape,
                               .method = method,
                               .one_way = one_way,
                               .deadline = std::min(timeout_at_, options.deadline),
                               .metadata = options_.metadata,
                               .reply_metadata = extras_.metadata}) {
    options_.reply_extras = &extras_;
  }

  FilterPass<OutgoingCall>& pass() { return pass_; }
  CallOptions& options() { return options_; }
  ReplyExtras& extras() { return extras_; }

  // Runs the filters that have not run yet, and takes their time off the call's.
  Status Enter() {
    Status status = pass_.Enter();
    if (timeout_at_ != kNever) options_.timeout = std::max(timeout_at_ - Clock::now(), Duration::zero());
    return status;
  }

  Status Leave(Status outcome) {
    outcome = pass_.Leave(std::move(outcome));
    if (callers_extras_ != nullptr) *callers_extras_ = std::move(extras_);
    return outcome;
  }

  // The whole of a call for which the caller waits.
  template <typename Send>
  Status Surround(Send send) {
    Status status = Enter();
    return Leave(status.ok() ? send(options_) : std::move(status));
  }

  // The caller has gone, and perhaps its extras with it.
  void Abandon() { callers_extras_ = nullptr; }

 private:
  CallOptions options_;
  ReplyExtras extras_;
  ReplyExtras* callers_extras_;
  const TimePoint timeout_at_;
  FilterPass<OutgoingCall> pass_;
};

// Stands between a call and its future. As a task, it runs the filters that may wait.
class FilteredClient::AsyncTrip final : public AsyncReply, Task {
 public:
  AsyncTrip(std::shared_ptr<const FilteredClient> owner, std::string_view method, const CallOptions& options,
            std::unique_ptr<AsyncReply> reply)
      : owner_(std::move(owner)),
        method_(method),
        routing_key_(options.routing_key),
        reply_(std::move(reply)),
        trip_(*owner_, method_, CallShape::kUnary, /*one_way=*/false, options) {
    trip_.options().routing_key = routing_key_;
  }

  static void Begin(std::unique_ptr<AsyncTrip> self, const Message& request) {
    Status status = self->trip_.pass().EnterImmediate();
    if (status.ok() && self->trip_.pass().entered()) {
      Send(std::move(self), request);
      return;
    }
    if (status.ok()) {
      self->request_.reset(request.New());
      self->request_->CopyFrom(request);
      // The task may end, and take the client with it, before Post returns.
      const std::shared_ptr<FilterHost> host = self->owner_->host_;
      AsyncTrip* const task = self.release();
      if (host->Post(*task)) return;
      self.reset(task);
      status = Cluster::Stopped().WithNotRun();
    }
    self->Finish(std::move(status));
  }

  Message& message() override { return reply_->message(); }
  void Finish(Status status) override { reply_->Finish(trip_.Leave(std::move(status))); }

 private:
  void Run() noexcept override {
    const std::unique_ptr<Message> request = std::move(request_);
    // No caller's stub keeps the client alive from here on.
    const std::shared_ptr<const FilteredClient> owner = owner_;
    Send(std::unique_ptr<AsyncTrip>(this), *request);
  }

  static void Send(std::unique_ptr<AsyncTrip> self, const Message& request) {
    if (Status status = self->trip_.Enter(); !status.ok()) {
      self->Finish(std::move(status));
      return;
    }
    // The call may end, and `self` with it, while Start still reads its arguments.
    const Stub& plain = self->owner_->plain_;
    const std::string method = self->method_;
    const std::string routing_key = self->routing_key_;
    CallOptions options = self->trip_.options();
    options.routing_key = routing_key;
    plain.Start(method, request, options, std::move(self));
  }

  const std::shared_ptr<const FilteredClient> owner_;
  const std::string method_;
  const std::string routing_key_;
  const std::unique_ptr<AsyncReply> reply_;
  std::unique_ptr<Message> request_;
  Trip trip_;
};

class FilteredClient::StreamTrip final : public StreamWatcher {
 public:
  StreamTrip(const FilteredClient& client, std::string_view method, CallShape shape, const CallOptions& options)
      : chain_(client.chain_), method_(method), trip_(client, method_, shape, /*one_way=*/false, options) {}

  Trip& trip() { return trip_; }

  void OnEnd(Stream& stream, bool finished) override {
    if (told_.exchange(true)) return;
    if (!finished) trip_.Abandon();
    trip_.extras() = {.metadata = stream.metadata(), .attachment = {}, .trailers = stream.trailers()};
    if (Status status = trip_.Leave(stream.status()); !status.ok()) stream.Abort(std::move(status));
  }

 private:
  const Chain chain_;
  const std::string method_;
  Trip trip_;
  std::atomic<bool> told_ = false;
};

Stub FilteredClient::Wrap(Stub plain, Chain chain, std::chrono::milliseconds timeout,
                          std::shared_ptr<FilterHost> host) {
  if (chain == nullptr) return plain;
  Stub filtered = plain;
  filtered.interceptor_ =
      std::make_shared<FilteredClient>(std::move(plain), std::move(chain), timeout, std::move(host));
  return filtered;
}

Status FilteredClient::Call(std::string_view method, const Message& request, Message* reply,
                            const CallOptions& options) {
  return Trip(*this, method, CallShape::kUnary, reply == nullptr, options).Surround([&](const CallOptions& filtered) {
    return reply != nullptr ? plain_.Call(method, request, *reply, filtered) : plain_.Send(method, request, filtered);
  });
}

Status FilteredClient::CallRaw(std::string_view method, Buffer request, Buffer* reply, const CallOptions& options) {
  return Trip(*this, method, CallShape::kUnary, reply == nullptr, options).Surround([&](const CallOptions& filtered) {
    if (reply == nullptr) return plain_.SendRaw(method, std::move(request), filtered);
    Result<Buffer> body = plain_.CallRaw(method, std::move(request), filtered);
    if (body.ok()) *reply = std::move(*body);
    return body.status();
  });
}

void FilteredClient::Start(std::string_view method, const Message& request, const CallOptions& options,
                           std::unique_ptr<AsyncReply> reply) {
  AsyncTrip::Begin(std::make_unique<AsyncTrip>(shared_from_this(), method, options, std::move(reply)), request);
}

ClientEnd FilteredClient::OpenEnd(std::string_view method, CallShape shape, const CallOptions& options,
                                  const Message* only_request) {
  auto watcher = std::make_shared<StreamTrip>(*this, method, shape, options);
  Trip& trip = watcher->trip();
  if (Status status = trip.Enter(); !status.ok()) return FailedStream(shape, trip.Leave(std::move(status)));
  trip.options().reply_extras = nullptr;
  ClientEnd end = plain_.OpenEnd(method, shape, trip.options(), only_request);
  end.watcher_ = std::move(watcher);
  return end;
}

}  // namespace trpc::internal
