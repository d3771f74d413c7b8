#pragma once

#include <memory>
#include <utility>

#include "trpc/app.h"

namespace trpc {

// A real server in this process, for tests. See docs/testing.md.
//
//   trpc::TestServer server(std::make_shared<GreeterImpl>());
//   EXPECT_EQ(server.Connect<Greeter>().SayHello(request)->msg(), "Hello, you");
class TestServer {
 public:
  // Two fiber workers, and a log of warnings and errors.
  static Config DefaultConfig();

  // Listens on a free port of loopback, whatever address `config` has, and drops its entries for other services.
  // Throws std::runtime_error if it cannot, which fails the test with the cause.
  explicit TestServer(std::shared_ptr<Service> service, Config config = DefaultConfig(), ServeOptions options = {});

  // A client that speaks the server's protocol, unless `config` names another than the default. Throws as above.
  template <typename Generated>
  typename Generated::Client Connect(ClientConfig config = {}) const {
    Result<typename Generated::Client> client = app_->Connect<Generated>(Aim(std::move(config)));
    ThrowIfFailed(client.status());
    return *std::move(client);
  }
  Stub OpenStub(ClientConfig config = {}) const;

  Address address() const { return *app_->address(); }
  App& app() const { return *app_; }

 private:
  static void ThrowIfFailed(const Status& status);
  ClientConfig Aim(ClientConfig config) const;

  std::unique_ptr<App> app_;
};

}  // namespace trpc
