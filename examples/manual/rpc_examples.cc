// The code of the manual's pages on servers and clients, with what it takes to run it.

#include <gtest/gtest.h>

#include <boost/endian/conversion.hpp>
#include <string>
#include <vector>

#include "game.trpc.pb.h"
#include "helloworld.trpc.pb.h"
#include "trpc/codec/trpc/protocol.h"
#include "trpc/config/keys.h"
#include "trpc/raw_service.h"
#include "trpc/runtime/sync/channel.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/testing/test_server.h"
#include "trpc/tlv_service.h"

namespace manual {
namespace {

using namespace std::chrono_literals;
namespace helloworld = trpc::test::helloworld;
using helloworld::Greeter;
using helloworld::HelloReply;
using helloworld::HelloRequest;

class Backend final : public Greeter::Service {
  trpc::Status SayHello(trpc::ServerContext& /*context*/, const HelloRequest& /*request*/, HelloReply& reply) override {
    reply.set_msg("Hello");
    return {};
  }
};

std::string GreetThrough(std::shared_ptr<trpc::Service> service) {
  return trpc::TestServer(std::move(service)).Connect<Greeter>().SayHello({})->msg();
}

trpc::Result<HelloReply> Greet(trpc::App& app, const HelloRequest& request) {
  trpc::Result<helloworld::Greeter::Client> connected = app.Connect<helloworld::Greeter>();
  if (!connected.ok()) return connected.status();
  const auto& greeter = *connected;

  trpc::Result<HelloReply> reply = greeter.SayHello(request, {.timeout = 5s});
  if (!reply.ok()) return reply.status();
  return reply;
}

TEST(Clients, Connect) {
  const trpc::TestServer backend(std::make_shared<Backend>());
  const auto app = trpc::App::Create({.clients = {{.name = "Greeter", .target = backend.address().ToString()}}});
  EXPECT_EQ(Greet(**app, {})->msg(), "Hello");
}

struct Relay final : Greeter::Service {
  explicit Relay(Greeter::Client greeter) : greeter(std::move(greeter)) {}

  trpc::Status SayHello(trpc::ServerContext& context, const HelloRequest& request, HelloReply& relayed) override {
    trpc::CallOptions options = context.Child();  // The deadline, the cancellation and the metadata.
    options.timeout = 2s;                         // Whichever comes first.
    trpc::Result<HelloReply> reply = greeter.SayHello(request, options);
    if (reply.ok()) relayed = std::move(*reply);
    return reply.status();
  }

  Greeter::Client greeter;
};

class AsyncRelay final : public Greeter::AsyncService {
 public:
  explicit AsyncRelay(Greeter::Client backend) : backend_(std::move(backend)) {}

  trpc::Future<trpc::Status> SayHello(trpc::ServerContext& context, const HelloRequest& request,
                                      HelloReply& reply) override {
    trpc::Result<HelloReply> answer = co_await backend_.async().SayHello(request, context.Child());
    if (!answer.ok()) co_return answer.status();
    reply = *std::move(answer);
    co_return trpc::Status();
  }

 private:
  Greeter::Client backend_;
};

std::unique_ptr<trpc::Service> MakeProxy(const trpc::Stub& backend) {
  auto service = std::make_unique<trpc::RawService>("proxy");
  service->OnAny([backend](trpc::ServerContext& context, const trpc::Buffer& request, trpc::Buffer& reply) {
    trpc::Result<trpc::Buffer> body = backend.CallRaw(context.method(), request, context.Child());
    if (body.ok()) reply = std::move(*body);
    return body.status();
  });
  return service;
}

TEST(Servers, PassCallsOn) {
  const trpc::TestServer backend(std::make_shared<Backend>());
  EXPECT_EQ(GreetThrough(std::make_shared<Relay>(backend.Connect<Greeter>())), "Hello");
  EXPECT_EQ(GreetThrough(std::make_shared<AsyncRelay>(backend.Connect<Greeter>())), "Hello");
  EXPECT_EQ(GreetThrough(MakeProxy(backend.OpenStub())), "Hello");
}

class GameImpl final : public Game::Service {
  trpc::Status Move(trpc::ServerContext& /*context*/, const MoveRequest& /*request*/, MoveReply& /*reply*/) override {
    return {};
  }
};

struct Player {};
trpc::Event saved;
void Save(const Player& /*player*/) { saved.Set(); }

trpc::Status ServeByPlayer(trpc::App& app) {
  return app.Serve(std::make_unique<GameImpl>(), {.key = [](const trpc::KeyedCall& call) -> uint64_t {
                     const auto* move =
                         call.As<MoveRequest>();  // Null for another type. A raw or TLV service reads *call.body.
                     return move != nullptr ? move->player_id() : call.context.connection().id();
                   }});
}

trpc::Status ServeWithHooks(trpc::App& app) {
  auto service = std::make_unique<GameImpl>();
  return app.Serve(
      std::move(service),
      {
          .on_open = [](const trpc::Connection& connection) { connection.state() = Player(); },
          .on_close = [](const trpc::Connection& connection) { Save(std::any_cast<Player&>(connection.state())); },
      });
}

TEST(Stateful, KeysAndHooks) {
  for (const auto serve : {ServeByPlayer, ServeWithHooks}) {
    const std::unique_ptr<trpc::App> app = *trpc::App::Create();
    ASSERT_TRUE(serve(*app).ok() && app->Start().ok());
    EXPECT_TRUE(app->Connect<Game>({.target = app->address()->ToString()})->Move({}).ok());
  }
  saved.Wait();
}

enum MessageId : uint32_t { kPing = 1, kPong, kWeather };

TEST(Stateful, Tlv) {
  auto service = std::make_unique<trpc::TlvService>("game");
  service->On(kPing, [](trpc::ServerContext& context, const trpc::Buffer& payload) {
    return trpc::SendTlv(context.connection(), kPong, payload);
  });
  trpc::Channel<trpc::Connection> joined(1);
  const trpc::TestServer server(
      std::move(service), {.server = {.services = {{.protocol = "tlv"}}}},
      {.on_open = [&](trpc::Connection player) { EXPECT_TRUE(joined.Send(std::move(player))); }});
  const trpc::Stub client = server.OpenStub();
  ASSERT_TRUE(client.SendRaw(std::to_string(kPing), {}).ok());
  const std::vector<trpc::Connection> players = {*joined.Receive()};
  // From any thread, to any range of connections. Returns how many took it.
  size_t reached = trpc::BroadcastTlv(players, kWeather, trpc::Buffer("rain"));
  EXPECT_EQ(reached, 1);
}

TEST(Configuration, OwnSections) {
  const std::unique_ptr<trpc::App> owner = *trpc::App::Create(*trpc::ParseConfig("cache: {folder: pages}", "a.yaml"));
  const trpc::App& app = *owner;
  const trpc::ConfigNode cache = app.config().document["cache"];
  trpc::Result<std::string> folder = cache["folder"].As<std::string>();

  std::string path;
  size_t shards = 8;  // The default.
  trpc::Status status = cache.Read([&](trpc::Keys& keys) {
    keys.Add("folder", path, "Where entries are kept.");
    keys.Add("shards", shards, trpc::Range{1, 256}, "How many locks.");
  });
  EXPECT_TRUE(status.ok());
  EXPECT_EQ(*folder, path);
}

using MyProtocol = trpc::TrpcProtocol;

TEST(Protocols, OwnName) {
  trpc::Plugins plugins;
  plugins.AddProtocol("mine", std::make_shared<MyProtocol>());
  EXPECT_TRUE(trpc::ParseConfig("server: {service: [{protocol: mine}]}", "a.yaml", plugins).ok());
}

TEST(Protocols, Buffers) {
  trpc::Buffer output;
  trpc::Buffer body("hi");
  const std::span<char> room = output.Reserve(4);
  boost::endian::store_big_u32(reinterpret_cast<unsigned char*>(room.data()), body.size());
  output.Commit(4);
  output.Link(std::move(body));
  EXPECT_EQ(output, std::string_view("\0\0\0\2hi", 6));
}

}  // namespace
}  // namespace manual
