// helloworld_server --config=examples/helloworld/fiber.yaml
//
// The same handler runs under merge.yaml and separate.yaml.

#include <memory>

#include "helloworld.trpc.pb.h"
#include "trpc/main.h"

namespace {

using trpc::test::helloworld::Greeter;
using trpc::test::helloworld::HelloReply;
using trpc::test::helloworld::HelloRequest;

class GreeterImpl final : public Greeter::Service {
 public:
  trpc::Status SayHello(trpc::ServerContext& /*context*/, const HelloRequest& request, HelloReply& reply) override {
    reply.set_msg("Hello, " + request.msg());
    return {};
  }
};

}  // namespace

int main(int argc, char** argv) {
  return trpc::Main(argc, argv, [](trpc::App& app) { return app.Serve(std::make_unique<GreeterImpl>()); });
}
