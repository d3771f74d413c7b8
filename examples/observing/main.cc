// observed_server --config=examples/observing/front.yaml
//
// Passes greetings on to helloworld_server, with metrics and a span of its own.

#include <memory>
#include <utility>

#include "helloworld.trpc.pb.h"
#include "trpc/main.h"

namespace {

using trpc::test::helloworld::Greeter;
using trpc::test::helloworld::HelloReply;
using trpc::test::helloworld::HelloRequest;

struct Instruments {
  trpc::MetricFamily<trpc::Counter> greetings;
  trpc::Gauge waiting;
  trpc::Histogram sizes;
};

trpc::Result<Instruments> AddInstruments(trpc::Metrics metrics) {
  const auto greetings =
      metrics.AddCounter({.name = "front_greetings_total", .help = "Greetings, by language.", .labels = {"language"}});
  if (!greetings.ok()) return greetings.status();
  const auto waiting = metrics.AddGauge({.name = "front_waiting_calls", .help = "Calls that wait for the backend."});
  if (!waiting.ok()) return waiting.status();
  const auto sizes = metrics.AddHistogram({.name = "front_name_bytes", .help = "Sizes of names."}, {4, 16, 64});
  if (!sizes.ok()) return sizes.status();
  return Instruments{.greetings = *greetings, .waiting = waiting->With(), .sizes = sizes->With()};
}

class Front final : public Greeter::Service {
 public:
  Front(Greeter::Client backend, Instruments instruments, trpc::Logger logger)
      : backend_(std::move(backend)), instruments_(instruments), logger_(std::move(logger)) {}

  trpc::Status SayHello(trpc::ServerContext& context, const HelloRequest& request, HelloReply& reply) override {
    instruments_.greetings.With({context.metadata().Find("language").value_or("none")}).Add();
    instruments_.sizes.Observe(static_cast<double>(request.msg().size()));
    context.span().SetAttribute("front.name_size", request.msg().size());
    logger_.Info("greeting {}", request.msg());

    const trpc::ScopedSpan asking = context.span().StartChild("ask the backend");
    instruments_.waiting.Add(1);
    const trpc::Result<HelloReply> answer = backend_.SayHello(request, asking.Child(context.Child()));
    instruments_.waiting.Add(-1);
    asking.SetStatus(answer.status());
    if (answer.ok()) reply = *answer;
    return answer.status();
  }

 private:
  Greeter::Client backend_;
  Instruments instruments_;
  trpc::Logger logger_;
};

}  // namespace

int main(int argc, char** argv) {
  return trpc::Main(argc, argv, [](trpc::App& app) {
    const trpc::Result<Greeter::Client> backend = app.Connect<Greeter>();
    if (!backend.ok()) return backend.status();
    const trpc::Result<Instruments> instruments = AddInstruments(app.metrics());
    if (!instruments.ok()) return instruments.status();
    return app.Serve(std::make_unique<Front>(*backend, *instruments, app.logger()));
  });
}
