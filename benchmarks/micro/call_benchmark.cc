// Whole calls over loopback, through each way that a client can make them. The client and the server are two Apps in
// this process, each with one worker of the same thread model. An operation is one call.

#include <benchmark/benchmark.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "benchmarks/echo_service.h"
#include "trpc/app.h"
#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/models/merge.h"
#include "trpc/runtime/models/separate.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/when.h"

namespace {

using trpc::test::helloworld::Greeter;
using trpc::test::helloworld::HelloReply;
using trpc::test::helloworld::HelloRequest;

// What the callers of one run share.
struct Calls {
  bool TakeOne() { return left.fetch_sub(1, std::memory_order_relaxed) > 0; }
  void Check(const trpc::Result<HelloReply>& reply) const {
    TRPC_CHECK(reply->msg().size() == request.msg().size(), "the wrong reply came back");
  }

  Greeter::Client client;
  HelloRequest request;
  std::atomic<int64_t> left;
};

// Each style is one caller, which makes calls one after another until none is left.

trpc::Future<> Blocking(Calls& calls) {
  while (calls.TakeOne()) calls.Check(calls.client.SayHello(calls.request));
  return trpc::MakeReadyFuture();
}

trpc::Future<> Coroutine(Calls& calls) {
  while (calls.TakeOne()) calls.Check(co_await calls.client.async().SayHello(calls.request));
}

void CallThenGoOn(Calls& calls, trpc::Promise<> done) {
  if (!calls.TakeOne()) {
    done.SetValue();
    return;
  }
  calls.client.async().SayHello(calls.request).Then([&calls, done = std::move(done)](const auto& reply) mutable {
    calls.Check(reply);
    CallThenGoOn(calls, std::move(done));
  });
}

trpc::Future<> Then(Calls& calls) {
  trpc::Promise<> done;
  trpc::Future<> future = done.GetFuture();
  CallThenGoOn(calls, std::move(done));
  return future;
}

trpc::Future<> OneWay(Calls& calls) {
  while (calls.TakeOne()) TRPC_CHECK(calls.client.one_way().SayHello(calls.request).ok(), "a one-way call failed");
  calls.Check(calls.client.SayHello(calls.request));  // Behind the others, so that they are timed whole.
  return trpc::MakeReadyFuture();
}

trpc::Future<> PlainThread(Calls& calls) {
  trpc::Promise<> done;
  trpc::Future<> future = done.GetFuture();
  std::thread([&calls, done = std::move(done)]() mutable {
    Blocking(calls);
    done.SetValue();
  }).detach();
  return future;
}

std::shared_ptr<const trpc::ThreadModel> Fiber() {
  return std::make_shared<trpc::FiberModel>(trpc::FiberOptions{.concurrency_hint = 1});
}
std::shared_ptr<const trpc::ThreadModel> Merge() {
  return std::make_shared<trpc::MergeModel>(trpc::MergeOptions{.io_thread_num = 1});
}
std::shared_ptr<const trpc::ThreadModel> Separate() {
  return std::make_shared<trpc::SeparateModel>(trpc::SeparateOptions{.io_thread_num = 1, .handle_thread_num = 1});
}

template <auto kModel, auto kStyle>
void Call(benchmark::State& state) {
  const trpc::Config config{.thread_models = {{.model = kModel()}}, .log = {.min_level = trpc::LogLevel::kError}};
  const auto server = *trpc::App::Create(config);
  TRPC_CHECK(server->Serve(std::make_shared<trpc::test::helloworld::EchoService>()).ok() && server->Start().ok(),
             "cannot start the server");
  const auto app = *trpc::App::Create(config);
  Calls calls{*app->template Connect<Greeter>({.target = server->address()->ToString()}), {}, 0};
  calls.request.set_msg(std::string(state.range(1), 'x'));
  calls.Check(calls.client.SayHello(calls.request));
  while (state.KeepRunningBatch(state.max_iterations)) {
    calls.left = state.max_iterations;
    std::vector<trpc::Future<>> callers;
    callers.reserve(state.range(0));
    for (int64_t i = 0; i < state.range(0); ++i)
      callers.push_back(Spawn(*app->runtime(), [&] { return kStyle(calls); }));
    trpc::WhenAll(std::move(callers)).Get();
  }
  state.SetItemsProcessed(state.iterations());
}

void Loads(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"callers", "bytes"})->Args({1, 10})->Args({256, 10})->Args({4, 1 << 20});
  benchmark->UseRealTime()->MeasureProcessCPUTime();
}

BENCHMARK(Call<Fiber, Blocking>)->Apply(Loads);
BENCHMARK(Call<Fiber, Then>)->Apply(Loads);
BENCHMARK(Call<Fiber, Coroutine>)->Apply(Loads);
BENCHMARK(Call<Fiber, OneWay>)->Apply(Loads);
BENCHMARK(Call<Fiber, PlainThread>)->Apply(Loads);
BENCHMARK(Call<Merge, Blocking>)->Apply(Loads);
BENCHMARK(Call<Merge, Coroutine>)->Apply(Loads);
BENCHMARK(Call<Separate, Blocking>)->Apply(Loads);
BENCHMARK(Call<Separate, Coroutine>)->Apply(Loads);

}  // namespace
