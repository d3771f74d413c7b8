#include "trpc/internal/standard/health.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trpc/internal/standard/protos.h"
#include "trpc/stream.h"

namespace trpc::internal {
namespace {

using google::protobuf::Message;

constexpr const char* kRequestType = "grpc.health.v1.HealthCheckRequest";
constexpr const char* kResponseType = "grpc.health.v1.HealthCheckResponse";

void SetState(Message& response, HealthBoard::State state) {
  response.GetReflection()->SetEnumValue(&response, FieldOf(response, "status"), static_cast<int>(state));
}

class HealthService final : public Service {
 public:
  HealthService(std::shared_ptr<HealthBoard> board, std::vector<std::string> served, CallShape shape)
      : Service(std::string(kHealthService), {}), board_(std::move(board)), served_(std::move(served)) {
    if (shape == CallShape::kServerStream) {
      AddServiceMethod(Method::OfRawStream(
          fmt::format("/{}/Watch", kHealthService), shape,
          [this](ServerContext& context, ServerStream<Buffer, Buffer>& /*bytes*/) { return Watch(context); }));
      return;
    }
    const Method::Handler<Status> check = [](Service& self, ServerContext& /*context*/, const Message& request,
                                             Message& response) {
      return static_cast<HealthService&>(self).Check(request, response);
    };
    AddServiceMethod({fmt::format("/{}/Check", kHealthService), &StandardPrototype(kRequestType),
                      &StandardPrototype(kResponseType), check});
  }

 private:
  // The empty name stands for the whole server.
  bool Serves(std::string_view name) const { return name.empty() || std::ranges::count(served_, name) > 0; }

  Status Check(const Message& request, Message& response) const {
    const std::string name = GetString(request, "service");
    const HealthBoard::State state = board_->Check(name, Serves(name));
    if (state == HealthBoard::State::kUnknown) return {StatusCode::kNotFound, "no such service"};
    SetState(response, state);
    return {};
  }

  Status Watch(ServerContext& context) const {
    const ServerStream<Message, Message> stream(context);
    const std::unique_ptr<Message> request = NewStandardMessage(kRequestType);
    if (!stream.Read(*request)) return {StatusCode::kInvalidArgument, "the call has no valid request"};
    const std::string name = GetString(*request, "service");
    const std::unique_ptr<Message> response = NewStandardMessage(kResponseType);
    std::optional<HealthBoard::State> seen;
    while (const auto report =
               board_->AwaitChange(name, Serves(name), seen, context.cancellation(), context.deadline())) {
      SetState(*response, report->state);
      if (std::exchange(seen, report->state) != report->state && !stream.Write(*response)) return stream.status();
      // Or each watcher would hold up the drain to its limit.
      if (report->stopping) return {StatusCode::kUnavailable, "the server is stopping"};
    }
    return {HasPassed(context.deadline()) ? StatusCode::kDeadlineExceeded : StatusCode::kCancelled, "the watch ended"};
  }

  const std::shared_ptr<HealthBoard> board_;
  const std::vector<std::string> served_;
};

}  // namespace

void HealthBoard::Set(std::string_view service, bool serving) {
  const std::lock_guard lock(mutex_);
  serving_[std::string(service)] = serving;
  for (ConditionVariable& watcher : watchers_) watcher.notify_one();
}

void HealthBoard::Stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (ConditionVariable& watcher : watchers_) watcher.notify_one();
}

HealthBoard::State HealthBoard::StateOf(std::string_view service, bool served) const {
  const auto found = serving_.find(service);
  if (found == serving_.end() && !served) return State::kUnknown;
  return !stopping_ && (found == serving_.end() || found->second) ? State::kServing : State::kNotServing;
}

HealthBoard::State HealthBoard::Check(std::string_view service, bool served) {
  const std::lock_guard lock(mutex_);
  return StateOf(service, served);
}

std::optional<HealthBoard::Report> HealthBoard::AwaitChange(std::string_view service, bool served,
                                                            std::optional<State> seen,
                                                            const std::stop_token& cancellation, TimePoint deadline) {
  std::list<ConditionVariable> own(1);
  const auto watcher = own.begin();
  const std::stop_callback on_cancel(cancellation, [&] {
    const std::lock_guard lock(mutex_);
    watcher->notify_one();
  });
  std::unique_lock lock(mutex_);
  watchers_.splice(watchers_.end(), own);
  const bool in_time = watcher->wait_until(
      lock, deadline, [&] { return stopping_ || StateOf(service, served) != seen || cancellation.stop_requested(); });
  own.splice(own.end(), watchers_, watcher);
  if (!in_time || cancellation.stop_requested()) return std::nullopt;
  return Report{StateOf(service, served), stopping_};
}

std::shared_ptr<Service> NewHealthCheck(std::shared_ptr<HealthBoard> board, std::vector<std::string> served) {
  return std::make_shared<HealthService>(std::move(board), std::move(served), CallShape::kUnary);
}

std::shared_ptr<Service> NewHealthWatch(std::shared_ptr<HealthBoard> board, std::vector<std::string> served) {
  return std::make_shared<HealthService>(std::move(board), std::move(served), CallShape::kServerStream);
}

}  // namespace trpc::internal
