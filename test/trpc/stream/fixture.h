#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "benchmarks/stream_service.h"
#include "test/trpc/rpc/fixture.h"

namespace trpc::test {

using helloworld::Streamer;
using helloworld::StreamService;
using EchoStream = ServerStream<HelloRequest, HelloReply>;
using Texts = std::vector<std::string>;

inline constexpr std::string_view kEchoStream = "/trpc.test.helloworld.Streamer/Echo";
inline constexpr std::string_view kDownload = "/trpc.test.helloworld.Streamer/Download";

inline HelloReply Reply(std::string msg) {
  HelloReply reply;
  reply.set_msg(std::move(msg));
  return reply;
}

template <typename Stream>
Texts ReadAll(const Stream& stream) {
  Texts texts;
  for (HelloReply reply; stream.Read(reply, {.timeout = kPatience});) texts.push_back(reply.msg());
  return texts;
}

// What comes back for `text`, or else the stream's status.
inline std::string Exchange(const ClientStream<HelloRequest, HelloReply>& stream, std::string text) {
  HelloReply reply;
  const bool ok = stream.Write(Hello(std::move(text))) && stream.Read(reply, {.timeout = kPatience});
  return ok ? reply.msg() : stream.status().ToString();
}

// A method that has no script acts as StreamService's.
struct Script {
  std::function<Status(ServerContext&, const HelloRequest&, ServerWriter<HelloReply>)> download{};
  std::function<Status(ServerContext&, ServerReader<HelloRequest>, HelloReply&)> upload{};
  std::function<Status(ServerContext&, EchoStream)> echo{};
};

class ScriptedStreams final : public StreamService {
 public:
  explicit ScriptedStreams(Script script) : script_(std::move(script)) {}

  Status Download(ServerContext& context, const HelloRequest& request, ServerWriter<HelloReply> replies) override {
    return script_.download ? script_.download(context, request, replies)
                            : StreamService::Download(context, request, replies);
  }
  Status Upload(ServerContext& context, ServerReader<HelloRequest> requests, HelloReply& reply) override {
    return script_.upload ? script_.upload(context, requests, reply) : StreamService::Upload(context, requests, reply);
  }
  Status Echo(ServerContext& context, EchoStream stream) override {
    return script_.echo ? script_.echo(context, stream) : StreamService::Echo(context, stream);
  }

 private:
  Script script_;
};

// Carries one status from a handler to the test.
class Outcome {
 public:
  Status Set(Status status) {
    promise_.SetValue(status);
    return status;
  }
  Status Await() {
    return future_.WaitFor(kPatience) ? std::move(future_).Get() : Status(StatusCode::kUnknown, "the handler hangs");
  }

 private:
  Promise<Status> promise_;
  Future<Status> future_ = promise_.GetFuture();
};

// A server that also has the unary EchoService, and clients of it in another App that share a connection. Declare it
// after whatever its handlers use.
struct StreamPair {
  std::unique_ptr<App> server;
  std::unique_ptr<App> caller;
  Stub stub;
  Streamer::Client client{stub};
  Greeter::Client unary{stub};
};

inline StreamPair StartStreams(ModelKind model, const std::string& protocol, std::shared_ptr<Service> service,
                               ServiceConfig entry = {}, ClientConfig config = {}) {
  entry.protocol = config.protocol = protocol;
  if (entry.dispatch == Dispatch::kAuto) entry.dispatch = Dispatch::kConcurrent;
  std::unique_ptr<App> server = *App::Create(MakeConfig(model, std::move(entry)));
  EXPECT_TRUE(IsOk(server->Serve(std::move(service))));
  EXPECT_TRUE(IsOk(server->Serve(Echo())));
  EXPECT_TRUE(IsOk(server->Start()));
  std::unique_ptr<App> caller = *App::Create(MakeConfig(model));
  config.name = "streams";
  config.target = server->address()->ToString();
  if (config.timeout == ClientConfig().timeout) config.timeout = kPatience;
  Stub stub = *caller->OpenStub(std::move(config));
  return {.server = std::move(server), .caller = std::move(caller), .stub = std::move(stub)};
}

class OnModelAndProtocol : public ::testing::TestWithParam<std::tuple<ModelKind, std::string>> {
 protected:
  static ModelKind model() { return std::get<0>(GetParam()); }
  static const std::string& protocol() { return std::get<1>(GetParam()); }

  static StreamPair Start(Script script = {}, ServiceConfig entry = {}, ClientConfig config = {}) {
    return StartStreams(model(), protocol(), std::make_shared<ScriptedStreams>(std::move(script)), std::move(entry),
                        std::move(config));
  }
};

}  // namespace trpc::test

#define TRPC_ON_BOTH_PROTOCOLS(suite, models)                                                                          \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Combine(models, ::testing::Values("trpc", "grpc")),                     \
                           [](const auto& test) {                                                                      \
                             return ::testing::PrintToString(std::get<0>(test.param)) + '_' + std::get<1>(test.param); \
                           })
