#pragma once

#include <utility>

#include "helloworld.trpc.pb.h"

namespace trpc::test::helloworld {

// Passes each call and its attachment to a backend, under the caller's deadline, and returns the reply or the error.
class ForwardService : public Greeter::Service {
 public:
  explicit ForwardService(Greeter::Client backend) : backend_(std::move(backend)) {}

  Status SayHello(ServerContext& context, const HelloRequest& request, HelloReply& reply) override {
    ReplyExtras extras;
    CallOptions options = context.Child();
    options.attachment = context.attachment();
    options.reply_extras = &extras;

    Result<HelloReply> answer = backend_.SayHello(request, options);
    if (!answer.ok()) return std::move(answer).status();
    reply = *std::move(answer);
    context.reply_attachment() = std::move(extras.attachment);
    return {};
  }

 private:
  Greeter::Client backend_;
};

}  // namespace trpc::test::helloworld
