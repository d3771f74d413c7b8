// What a whole call costs as one thing grows by tens. The client and the server are two Apps in this process, each with
// one worker. An operation is one call, and the CPU column is that of both.

#include <benchmark/benchmark.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "trpc/app.h"
#include "trpc/raw_service.h"
#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/timer.h"
#include "trpc/runtime/when.h"

namespace trpc {
namespace {

struct Sizes {
  int64_t callers = 1000;
  int64_t bytes = 10;
  int64_t methods = 1;
  int64_t connections = 1;
  int64_t endpoints = 1;
  int64_t timers = 0;
};

Config OneWorker() {
  return {.thread_models = {{.model = std::make_shared<FiberModel>(FiberOptions{.concurrency_hint = 1})}},
          .log = {.min_level = LogLevel::kError}};
}

std::unique_ptr<App> StartEchoServer(const std::vector<std::string>& methods, int64_t endpoints) {
  const auto service = std::make_shared<RawService>("Echo");
  for (const std::string& method : methods) {
    service->On(method, [](ServerContext& /*context*/, const Buffer& request, Buffer& reply) {
      reply = request;
      return Status();
    });
  }
  Config config = OneWorker();
  for (int64_t i = 0; i < endpoints; ++i) config.server.services.push_back({.name = std::to_string(i)});
  std::unique_ptr<App> server = *App::Create(std::move(config));
  for (int64_t i = 0; i < endpoints; ++i) {
    TRPC_CHECK(server->Serve(service, {.name = std::to_string(i)}).ok(), "cannot serve");
  }
  TRPC_CHECK(server->Start().ok(), "cannot start the server");
  return server;
}

void Growth(benchmark::State& state, int64_t Sizes::* grown, Sizes sizes) {
  sizes.*grown = state.range(0);
  std::vector<std::string> methods(sizes.methods);
  for (size_t i = 0; i < methods.size(); ++i) methods[i] = "/Echo/Method" + std::to_string(i);
  const std::unique_ptr<App> server = StartEchoServer(methods, sizes.endpoints);
  std::string target = server->address()->ToString();
  for (int64_t i = 1; i < sizes.endpoints; ++i) target += "," + server->address(std::to_string(i))->ToString();

  const std::unique_ptr<App> app = *App::Create(OneWorker());
  std::vector<Stub> stubs;
  while (std::ssize(stubs) < sizes.connections) stubs.push_back(*app->OpenStub({.name = "Echo", .target = target}));
  std::vector<Timer> timers;
  while (std::ssize(timers) < sizes.timers) timers.emplace_back(*app->runtime()).RunAfter(std::chrono::hours(1), [] {});

  const Buffer request(std::string(sizes.bytes, 'x'));
  const auto call = [&](int64_t calls) {
    std::atomic<int64_t> left = calls;
    std::vector<Future<>> callers(sizes.callers);
    for (Future<>& caller : callers) {
      caller = Spawn(*app->runtime(), [&] {
        for (int64_t turn = left--; turn > 0; turn = left--) {
          const Result<Buffer> reply = stubs[turn % stubs.size()].CallRaw(methods[turn % methods.size()], request);
          TRPC_CHECK(reply->size() == request.size(), "the wrong reply came back");
        }
      });
    }
    WhenAll(std::move(callers)).Get();
  };
  call(2 * (sizes.callers + sizes.connections + sizes.endpoints));
  const int64_t batch = 20 * sizes.callers;
  while (state.KeepRunningBatch(batch)) call(batch);
}

template <int64_t kFrom, int64_t kTo>
void ByTens(benchmark::internal::Benchmark* benchmark) {
  benchmark->RangeMultiplier(10)->Range(kFrom, kTo)->UseRealTime()->MeasureProcessCPUTime();
}

BENCHMARK_CAPTURE(Growth, in_flight, &Sizes::callers, Sizes())->Apply(ByTens<10, 10'000>);
BENCHMARK_CAPTURE(Growth, bytes, &Sizes::bytes, Sizes{.callers = 4})->Apply(ByTens<8'000, 8'000'000>);
BENCHMARK_CAPTURE(Growth, methods, &Sizes::methods, Sizes())->Apply(ByTens<10, 10'000>);
BENCHMARK_CAPTURE(Growth, timers, &Sizes::timers, Sizes())->Apply(ByTens<1'000, 1'000'000>);
// So few callers that each call has a write of its own, whatever the number.
BENCHMARK_CAPTURE(Growth, connections, &Sizes::connections, Sizes{.callers = 8})->Apply(ByTens<10, 5'000>);
BENCHMARK_CAPTURE(Growth, endpoints, &Sizes::endpoints, Sizes{.callers = 8})->Apply(ByTens<10, 1'000>);

}  // namespace
}  // namespace trpc
