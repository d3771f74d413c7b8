// bench_server [--config=FILE] [--fan_out=N]
//
// Serves every service of the benchmarks. With --fan_out, Greeter passes each call to the only `client.service` entry
// that many times at once.

#include <gflags/gflags.h>

#include <memory>
#include <utility>
#include <vector>

#include "benchmarks/echo_service.h"
#include "benchmarks/forward_service.h"
#include "benchmarks/stream_service.h"
#include "nested.trpc.pb.h"
#include "trpc/main.h"

DEFINE_uint32(fan_out, 0, "How many calls to the backend each call makes.");

namespace trpc::test::helloworld {
namespace {

class NestedEchoService final : public NestedGreeter::Service {
  Status SayHello(ServerContext& /*context*/, const Shelf& request, Shelf& reply) override {
    reply = request;
    return {};
  }
};

class FanOutService final : public Greeter::Service {
 public:
  FanOutService(Greeter::Client backend, size_t width) : backend_(std::move(backend)), width_(width) {}

  Status SayHello(ServerContext& context, const HelloRequest& request, HelloReply& reply) override {
    const CallOptions options = context.Child();
    std::vector<Future<Result<HelloReply>>> calls(width_);
    for (Future<Result<HelloReply>>& call : calls) call = backend_.async().SayHello(request, options);
    for (Future<Result<HelloReply>>& call : calls) {
      Result<HelloReply> answer = std::move(call).Get();
      if (!answer.ok()) return std::move(answer).status();
      reply = *std::move(answer);
    }
    return {};
  }

 private:
  const Greeter::Client backend_;
  const size_t width_;
};

Status ServeGreeter(App& app) {
  if (FLAGS_fan_out == 0) return app.Serve(std::make_unique<EchoService>());
  const Result<Greeter::Client> backend = app.Connect<Greeter>();
  if (!backend.ok()) return backend.status();
  if (FLAGS_fan_out == 1) return app.Serve(std::make_unique<ForwardService>(*backend));
  return app.Serve(std::make_unique<FanOutService>(*backend, FLAGS_fan_out));
}

Status ServeAll(App& app) {
  Status status = ServeGreeter(app);
  if (status.ok()) status = app.Serve(std::make_unique<NestedEchoService>());
  if (status.ok()) status = app.Serve(std::make_unique<StreamService>());
  return status;
}

}  // namespace
}  // namespace trpc::test::helloworld

int main(int argc, char** argv) { return trpc::Main(argc, argv, trpc::test::helloworld::ServeAll); }
