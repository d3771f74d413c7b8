#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include "trpc/internal/filter/interceptor.h"

namespace trpc::internal {

// The part of MockClient that needs no GoogleMock: answers a stub's unary calls on the caller's own stack.
class StandIn final : public Interceptor {
 public:
  struct Method {
    virtual ~Method() = default;
    // `reply` is null for a one-way call.
    virtual Status Answer(const google::protobuf::Message& request, google::protobuf::Message* reply,
                          const CallOptions& options) = 0;
  };

  // `on_surprise` hears of each call that no method can answer.
  explicit StandIn(std::function<void(std::string_view path)> on_surprise) : on_surprise_(std::move(on_surprise)) {}

  // The path of the one call that `call` makes on the stub that it is given.
  static std::string PathCalledBy(const std::function<void(const Stub&)>& call);

  Method& FindOrAdd(const std::string& path, const std::function<std::shared_ptr<Method>()>& make);
  // Lets go of the methods. Later calls fail, and are no surprise.
  void Retire();

  Status Call(std::string_view method, const google::protobuf::Message& request, google::protobuf::Message* reply,
              const CallOptions& options) override;
  Status CallRaw(std::string_view method, Buffer request, Buffer* reply, const CallOptions& options) override;
  void Start(std::string_view method, const google::protobuf::Message& request, const CallOptions& options,
             std::unique_ptr<AsyncReply> reply) override;
  ClientEnd OpenEnd(std::string_view method, CallShape shape, const CallOptions& options,
                    const google::protobuf::Message* only_request) override;

 private:
  using Methods = std::map<std::string, std::shared_ptr<Method>, std::less<>>;

  Status Unanswered(std::string_view path);

  const std::function<void(std::string_view path)> on_surprise_;
  std::mutex mutex_;
  Methods methods_;
  bool retired_ = false;
};

}  // namespace trpc::internal
