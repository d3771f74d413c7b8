// echo_server [--config=FILE]

#include <memory>

#include "benchmarks/echo_service.h"
#include "trpc/main.h"

int main(int argc, char** argv) {
  using trpc::test::helloworld::EchoService;
  return trpc::Main(argc, argv, [](trpc::App& app) { return app.Serve(std::make_unique<EchoService>()); });
}
