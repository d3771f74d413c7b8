#pragma once

#include <utility>

#include "helloworld.trpc.pb.h"

namespace filters {

using trpc::test::helloworld::Greeter;
using trpc::test::helloworld::HelloReply;
using trpc::test::helloworld::HelloRequest;

// Asks a backend for the greeting, and adds emphasis.
class Frontend final : public Greeter::Service {
 public:
  explicit Frontend(Greeter::Client backend) : backend_(std::move(backend)) {}

  trpc::Status SayHello(trpc::ServerContext& context, const HelloRequest& request, HelloReply& reply) override {
    // The backend gets the caller's tenant, but this server's own token.
    const trpc::Result<HelloReply> greeting = backend_.SayHello(request, context.Child());
    if (greeting.ok()) reply.set_msg(greeting->msg() + "!");
    return greeting.status();
  }

 private:
  Greeter::Client backend_;
};

}  // namespace filters
