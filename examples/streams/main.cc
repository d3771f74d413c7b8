// streams_example [trpc|grpc]
//
// Serves the three shapes of stream and calls them, first with blocking handlers and then with coroutines.

#include <iostream>
#include <memory>
#include <string>
#include <utility>

#include "examples/streams/blocking.h"
#include "examples/streams/coroutines.h"
#include "trpc/app.h"

namespace numbers {
namespace {

trpc::Status Show(std::shared_ptr<trpc::Service> service, const std::string& protocol) {
  trpc::Config config;
  config.server.services.emplace_back().protocol = protocol;
  const auto app = trpc::App::Create(std::move(config));
  if (!app.ok()) return app.status();
  trpc::Status status = (*app)->Serve(std::move(service));
  if (status.ok()) status = (*app)->Start();
  if (!status.ok()) return status;

  const auto client = (*app)->Connect<Numbers>({.target = (*app)->address()->ToString(), .protocol = protocol});
  status = client.status();
  if (status.ok()) status = PrintCount(*client);
  if (status.ok()) status = PrintSum(*client);
  if (status.ok()) status = PrintRunningSum(*client).Get();
  return status;
}

}  // namespace
}  // namespace numbers

int main(int argc, char** argv) {
  const std::string protocol = argc > 1 ? argv[1] : "trpc";
  trpc::Status status = numbers::Show(std::make_shared<numbers::BlockingNumbers>(), protocol);
  if (status.ok()) status = numbers::Show(std::make_shared<numbers::CoroutineNumbers>(), protocol);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
