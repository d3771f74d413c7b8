// helloworld_client [HOST:PORT [NAME]]

#include <chrono>
#include <iostream>
#include <string>

#include "helloworld.trpc.pb.h"
#include "trpc/app.h"

namespace {

using trpc::test::helloworld::Greeter;
using trpc::test::helloworld::HelloReply;
using trpc::test::helloworld::HelloRequest;

trpc::Result<HelloReply> Greet(const std::string& target, const std::string& name) {
  const auto app = trpc::App::Create();
  if (!app.ok()) return app.status();
  const trpc::Result<Greeter::Client> greeter = (*app)->Connect<Greeter>({.target = target});
  if (!greeter.ok()) return greeter.status();

  HelloRequest request;
  request.set_msg(name);
  return greeter->SayHello(request, {.timeout = std::chrono::seconds(1)});
}

}  // namespace

int main(int argc, char** argv) {
  const trpc::Result<HelloReply> reply = Greet(argc > 1 ? argv[1] : "127.0.0.1:12345", argc > 2 ? argv[2] : "world");
  if (!reply.ok()) {
    std::cerr << reply.status() << '\n';
    return 1;
  }
  std::cout << reply->msg() << '\n';
}
