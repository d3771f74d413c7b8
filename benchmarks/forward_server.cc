// forward_server --config=FILE
//
// Its backend is the `client.service` entry named trpc.test.helloworld.Greeter.

#include <memory>

#include "benchmarks/forward_service.h"
#include "trpc/main.h"

int main(int argc, char** argv) {
  using trpc::test::helloworld::ForwardService;
  using trpc::test::helloworld::Greeter;
  return trpc::Main(argc, argv, [](trpc::App& app) {
    const trpc::Result<Greeter::Client> backend = app.Connect<Greeter>();
    if (!backend.ok()) return backend.status();
    return app.Serve(std::make_unique<ForwardService>(*backend));
  });
}
