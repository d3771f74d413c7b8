// custom_model_server --config=examples/custom_model/server.yaml

#include <memory>

#include "helloworld.trpc.pb.h"
#include "newest_first.h"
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
  trpc::Plugins plugins;
  plugins.AddThreadModel<example::NewestFirstFactory>("newest_first");
  return trpc::Main(argc, argv, [](trpc::App& app) { return app.Serve(std::make_unique<GreeterImpl>()); }, plugins);
}
