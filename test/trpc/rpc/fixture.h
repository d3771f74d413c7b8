#pragma once

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "benchmarks/echo_service.h"
#include "helloworld.trpc.pb.h"
#include "test/support/rpc.h"
#include "trpc/runtime/net/internal/socket.h"

namespace trpc::test {

using helloworld::EchoService;
using helloworld::Greeter;
using helloworld::HelloReply;
using helloworld::HelloRequest;

inline constexpr std::string_view kSayHello = "/trpc.test.helloworld.Greeter/SayHello";

inline HelloRequest Hello(std::string msg) {
  HelloRequest request;
  request.set_msg(std::move(msg));
  return request;
}

// The body of a request or a reply, which are written alike.
inline std::string Body(std::string msg) { return Hello(std::move(msg)).SerializeAsString(); }

// The reply's message, or else the error, for comparing with the message expected.
inline std::string Text(const Result<HelloReply>& reply) {
  return reply.ok() ? reply->msg() : reply.status().ToString();
}

inline testing::AssertionResult IsOk(const Status& status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status;
}

// Whether `status` has this code, and `text` in its message.
inline testing::AssertionResult Is(const Status& status, StatusCode code, std::string_view text = {}) {
  if (status.code() == code && status.message().find(text) != std::string_view::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << status;
}

template <typename Base, typename Outcome>
class Scripted final : public Base {
 public:
  using Handler = std::function<Outcome(ServerContext&, const HelloRequest&, HelloReply&)>;
  explicit Scripted(Handler handler) : handler_(std::move(handler)) {}
  Outcome SayHello(ServerContext& context, const HelloRequest& request, HelloReply& reply) override {
    return handler_(context, request, reply);
  }

 private:
  Handler handler_;
};
using BlockingScript = Scripted<Greeter::Service, Status>;
using AsyncScript = Scripted<Greeter::AsyncService, Future<Status>>;

inline std::shared_ptr<Service> Echo() { return std::make_shared<EchoService>(); }
inline std::shared_ptr<Service> Handle(BlockingScript::Handler handler) {
  return std::make_shared<BlockingScript>(std::move(handler));
}
inline std::shared_ptr<Service> HandleAsync(AsyncScript::Handler handler) {
  return std::make_shared<AsyncScript>(std::move(handler));
}

// Echoes, but a request for "hold" first runs `hold`.
inline std::shared_ptr<Service> EchoOrHold(std::function<void(ServerContext&)> hold) {
  return Handle([hold = std::move(hold)](ServerContext& context, const HelloRequest& request, HelloReply& reply) {
    if (request.msg() == "hold") hold(context);
    return EchoService().SayHello(context, request, reply);
  });
}

class TemporaryFolder {
 public:
  TemporaryFolder() { TRPC_CHECK(mkdtemp(path_.data()) != nullptr, "cannot make a temporary folder"); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_ = testing::TempDir() + "trpc-XXXXXX";
};

// An address that the test owns. It refuses connections until Listen, and the test then plays the server.
class RawServer {
 public:
  explicit RawServer(const Address& address = *Address::FromIp("127.0.0.1", 0))
      : socket_(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    TRPC_CHECK(bind(socket_.get(), address.data(), address.size()) == 0, "a raw server cannot bind");
  }

  Address address() const { return internal::LocalAddress(socket_); }
  void Listen(int backlog = 16) { TRPC_CHECK(listen(socket_.get(), backlog) == 0, "a raw server cannot listen"); }
  RawPeer Accept(const Protocol& protocol = TrpcProtocol()) {
    return {internal::Descriptor(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)),
            protocol.NewServerCodec(RawPeer::kCodecOptions)};
  }

 private:
  internal::Descriptor socket_;
};

// A server, and a client of it in another App. Declare it after whatever its handlers use.
struct Pair {
  Address address() const { return *server->address(); }

  std::unique_ptr<App> server;
  std::unique_ptr<App> caller;
  Greeter::Client client;
};

class RpcTest : public EveryModel {
 protected:
  static std::unique_ptr<App> NewApp() { return *App::Create(MakeConfig(GetParam())); }

  // Its calls run concurrently on every model, the actor model included.
  static Config ConfigWith(ServiceConfig entry = {}, size_t workers = 2) {
    if (IsActor()) entry.dispatch = Dispatch::kConcurrent;
    return MakeConfig(GetParam(), std::move(entry), workers);
  }

  static std::unique_ptr<App> StartServer(std::shared_ptr<Service> service, ServiceConfig entry = {},
                                          size_t workers = 2) {
    return StartApp(ConfigWith(std::move(entry), workers), std::move(service));
  }

  static Pair StartPair(std::shared_ptr<Service> service, ServiceConfig entry = {},
                        ClientConfig config = {.timeout = kPatience}) {
    return PairWith(StartServer(std::move(service), std::move(entry)), std::move(config));
  }

  static Pair PairWith(std::unique_ptr<App> server, ClientConfig config = {.timeout = kPatience}) {
    std::unique_ptr<App> caller = NewApp();
    Greeter::Client client = ConnectTo<Greeter>(*caller, *server->address(), std::move(config));
    return {std::move(server), std::move(caller), std::move(client)};
  }

  // A server whose service is made from a client of `backend`.
  static Pair StartProxy(const Address& backend, const std::function<std::shared_ptr<Service>(Greeter::Client)>& make,
                         size_t workers = 2) {
    std::unique_ptr<App> proxy = *App::Create(ConfigWith({}, workers));
    EXPECT_TRUE(IsOk(proxy->Serve(make(ConnectTo<Greeter>(*proxy, backend)))));
    EXPECT_TRUE(IsOk(proxy->Start()));
    return PairWith(std::move(proxy));
  }
};

}  // namespace trpc::test
