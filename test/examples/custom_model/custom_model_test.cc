#include <gtest/gtest.h>

#include <cstdlib>
#include <latch>
#include <string>
#include <vector>

#include "examples/custom_model/newest_first.h"
#include "helloworld.trpc.pb.h"
#include "test/support/program.h"
#include "trpc/app.h"
#include "trpc/runtime/spawn.h"

namespace trpc {
namespace {

using test::helloworld::Greeter;

TEST(CustomModel, ServerRunsOnItUntilSigterm) {
  setenv("PORT", "0", 1);
  Program server({SERVER_PROGRAM, "--config=" SERVER_YAML});
  const std::string address = server.WaitFor("over auto on ");
  ASSERT_NE(address, "") << server.output();
  EXPECT_EQ(server.WaitFor("newest first, "), "2 workers");

  const auto app = App::Create();
  test::helloworld::HelloRequest request;
  request.set_msg("model");
  EXPECT_EQ((*app)->Connect<Greeter>({.target = address})->SayHello(request)->msg(), "Hello, model");
  server.Signal(SIGTERM);
  EXPECT_EQ(server.Wait(), 0) << server.output();
}

TEST(CustomModel, LongQueueRunsItsNewestTasksFirst) {
  const Result<Config> config =
      ParseConfig("global: {threadmodel: {newest_first: [{workers: 1, long_queue: 3}]}}", "a.yaml",
                  Plugins().AddThreadModel<example::NewestFirstFactory>("newest_first"));
  std::vector<int> order;
  std::latch busy(1);
  std::latch queued(1);
  {
    const auto app = App::Create(*config);
    Runtime& runtime = *(*app)->runtime();
    std::vector<Future<void>> tasks;
    tasks.push_back(Spawn(runtime, [&] {
      busy.count_down();
      queued.wait();
    }));
    busy.wait();
    for (int i = 1; i <= 5; ++i) tasks.push_back(Spawn(runtime, [&order, i] { order.push_back(i); }));
    queued.count_down();
    for (Future<void>& task : tasks) std::move(task).Get();
  }
  EXPECT_EQ(order, (std::vector{5, 4, 3, 1, 2}));
}

}  // namespace
}  // namespace trpc
