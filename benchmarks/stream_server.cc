// stream_server [--config=FILE]

#include <memory>

#include "benchmarks/echo_service.h"
#include "benchmarks/stream_service.h"
#include "trpc/main.h"

int main(int argc, char** argv) {
  return trpc::Main(argc, argv, [](trpc::App& app) {
    const trpc::Status status = app.Serve(std::make_unique<trpc::test::helloworld::StreamService>());
    return status.ok() ? app.Serve(std::make_unique<trpc::test::helloworld::EchoService>()) : status;
  });
}
