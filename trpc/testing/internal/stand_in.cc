#include "trpc/testing/internal/stand_in.h"

namespace trpc::internal {

using google::protobuf::Message;

std::string StandIn::PathCalledBy(const std::function<void(const Stub&)>& call) {
  std::string called;
  call(Stub(std::make_shared<StandIn>([&called](std::string_view path) { called = path; })));
  return called;
}

StandIn::Method& StandIn::FindOrAdd(const std::string& path, const std::function<std::shared_ptr<Method>()>& make) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Method>& method = methods_[path];
  if (method == nullptr) method = make();
  return *method;
}

void StandIn::Retire() {
  // Destroyed outside the lock, since their actions may hold clients.
  Methods methods;
  const std::lock_guard lock(mutex_);
  retired_ = true;
  methods.swap(methods_);
}

Status StandIn::Call(std::string_view method, const Message& request, Message* reply, const CallOptions& options) {
  std::shared_ptr<Method> mock;
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = methods_.find(method); found != methods_.end()) mock = found->second;
  }
  return mock != nullptr ? mock->Answer(request, reply, options) : Unanswered(method);
}

Status StandIn::CallRaw(std::string_view method, Buffer /*request*/, Buffer* /*reply*/,
                        const CallOptions& /*options*/) {
  return Unanswered(method);
}

void StandIn::Start(std::string_view method, const Message& request, const CallOptions& options,
                    std::unique_ptr<AsyncReply> reply) {
  reply->Finish(Call(method, request, &reply->message(), options));
}

ClientEnd StandIn::OpenEnd(std::string_view method, CallShape shape, const CallOptions& /*options*/,
                           const Message* /*only_request*/) {
  return FailedStream(shape, Unanswered(method));
}

Status StandIn::Unanswered(std::string_view path) {
  if (const std::lock_guard lock(mutex_); retired_) {
    return Status(StatusCode::kUnavailable, std::string(path) + ": its MockClient is gone").WithNotRun();
  }
  on_surprise_(path);
  return {StatusCode::kUnimplemented, std::string(path) + ": it has no mock"};
}

}  // namespace trpc::internal
