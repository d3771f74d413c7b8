// bench_client [--config=FILE] [--style=STYLE] [FLAGS]
//
// Times a generated client against bench_server. A call that fails or a wrong reply ends the program.

#include <cstdint>
#include <cstdio>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "benchmarks/callers.h"
#include "helloworld.trpc.pb.h"
#include "nested.trpc.pb.h"
#include "stream.trpc.pb.h"
#include "trpc/app.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/when.h"

DEFINE_string(config, "", "A YAML file with the thread model.");

namespace trpc::test::helloworld {
namespace {

// Each style is one caller.
template <typename Generated, typename Request>
struct Styles {
  Future<> Blocking(Caller& caller) const {
    while (caller.GoOn()) CheckEcho(request, *client.SayHello(request, options));
    return MakeReadyFuture();
  }

  Future<> Coroutine(Caller& caller) const {
    while (caller.GoOn()) CheckEcho(request, *co_await client.async().SayHello(request, options));
  }

  Future<> Then(Caller& caller) const {
    Promise<> done;
    Future<> future = done.GetFuture();
    CallThenGoOn(caller, std::move(done));
    return future;
  }

  Future<> PlainThread(Caller& caller) const {
    Promise<> done;
    Future<> future = done.GetFuture();
    std::thread([this, &caller, done = std::move(done)]() mutable {
      Blocking(caller);
      done.SetValue();
    }).detach();
    return future;
  }

  // Now and then a call that is answered, so that the server has kept up with what is counted.
  Future<> OneWay(Caller& caller) const {
    for (int count = 1; caller.GoOn(); ++count) {
      if (count % 64 == 0) {
        CheckEcho(request, *client.SayHello(request, options));
      } else {
        TRPC_CHECK(client.one_way().SayHello(request, options).ok(), "a one-way call failed");
      }
    }
    return MakeReadyFuture();
  }

  Future<> Download(Caller& caller) const {
    const auto stream = streamer.Download(message, options);
    for (HelloReply reply; caller.GoOnStreaming(); CheckEcho(message, reply)) {
      TRPC_CHECK(stream.Read(reply), "the stream ended early");
    }
    return MakeReadyFuture();
  }

  Future<> Upload(Caller& caller) const {
    const auto stream = streamer.Upload(options);
    uint64_t sent = 0;
    while (caller.GoOnStreaming() && stream.Write(message)) ++sent;
    TRPC_CHECK(stream.Finish()->msg() == std::to_string(sent), "the server counted other than what was sent");
    return MakeReadyFuture();
  }

  // Writes ahead as far as the windows allow, and times what comes back.
  Future<> Echo(Caller& caller) const {
    const auto stream = streamer.Echo(options);
    Future<> writer = Spawn([&] {
      while (stream.Write(message)) {
      }
    });
    for (HelloReply reply; caller.GoOnStreaming(); CheckEcho(message, reply)) {
      TRPC_CHECK(stream.Read(reply), "the stream ended early");
    }
    stream.Cancel();
    std::move(writer).Get();
    return MakeReadyFuture();
  }

  void CallThenGoOn(Caller& caller, Promise<> done) const {
    if (!caller.GoOn()) {
      done.SetValue();
      return;
    }
    client.async().SayHello(request, options).Then([this, &caller, done = std::move(done)](const auto& reply) mutable {
      CheckEcho(request, *reply);
      CallThenGoOn(caller, std::move(done));
    });
  }

  typename Generated::Client client;
  Streamer::Client streamer;
  Request request;
  HelloRequest message = FlatRequest();
  CallOptions options{.compression = FLAGS_gzip ? Compression::kGzip : Compression::kNone};
};

template <typename Generated, typename Request>
Status Measure(Runtime& runtime, const Stub& stub, Request request) {
  using Self = Styles<Generated, Request>;
  const std::map<std::string, Future<> (Self::*)(Caller&) const> by_name = {
      {"blocking", &Self::Blocking},  {"future", &Self::Then},    {"coroutine", &Self::Coroutine},
      {"thread", &Self::PlainThread}, {"one-way", &Self::OneWay}, {"download", &Self::Download},
      {"upload", &Self::Upload},      {"echo", &Self::Echo}};
  const auto style = by_name.find(FLAGS_style);
  if (style == by_name.end()) return {StatusCode::kInvalidArgument, "--style is not one of those that --help lists"};

  const Self styles{typename Generated::Client(stub), Streamer::Client(stub), std::move(request)};
  std::vector<Caller> callers(FLAGS_callers);
  std::vector<Future<>> ends;
  ends.reserve(callers.size());
  for (Caller& caller : callers) ends.push_back(Spawn(runtime, [&] { return (styles.*style->second)(caller); }));
  WhenAll(std::move(ends)).Get();
  Caller::Report(callers);
  return {};
}

Status TimeOurClient() {
  Result<Config> config = FLAGS_config.empty() ? Config() : LoadConfig(FLAGS_config);
  if (!config.ok()) return config.status();
  const auto app = App::Create(*std::move(config));
  if (!app.ok()) return app.status();
  const Result<Stub> stub = (*app)->OpenStub({.name = "bench_server",
                                              .target = FLAGS_address,
                                              .protocol = FLAGS_protocol == "native" ? "trpc" : FLAGS_protocol,
                                              .timeout = std::chrono::seconds(30),
                                              .ssl = {.enable = !FLAGS_cert.empty(), .ca_cert_path = FLAGS_cert}});
  if (!stub.ok()) return stub.status();
  Runtime& runtime = *(*app)->runtime();
  return FLAGS_nested_file.empty() ? Measure<Greeter>(runtime, *stub, FlatRequest())
                                   : Measure<NestedGreeter>(runtime, *stub, NestedRequest());
}

}  // namespace
}  // namespace trpc::test::helloworld

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  const trpc::Status status = trpc::test::helloworld::TimeOurClient();
  if (!status.ok()) fmt::print(stderr, "{}\n", status.ToString());
  return status.ok() ? 0 : 1;
}
