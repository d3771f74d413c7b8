// What an App's log says about its threads.

#include <gtest/gtest.h>
#include <sched.h>

#include <memory>
#include <string>

#include "test/support/confined.h"
#include "test/support/rpc.h"
#include "test/trpc/config/folder.h"
#include "trpc/raw_service.h"

namespace trpc::test {
namespace {

class AppLogTest : public testing::Test {
 protected:
  Config Logged(Config config) const {
    config.log = {.format = "%v", .file = FileSinkConfig{.filename = path_}};
    return config;
  }
  std::string Read(const App& app) const {
    app.logger().Flush();
    return ReadFile(path_);
  }

 private:
  const Folder folder_;
  const std::string path_ = folder_.path() + "/app.log";
};

TEST_F(AppLogTest, SaysThatTheDefaultWorkersFollowTheUsableCpus) {
  const Topology topology = *Topology::Detect();
  const CpuList cpus = topology.Cpus();
  if (cpus.size() < 2 || topology.cpu_quota.value_or(2) < 2) GTEST_SKIP() << "needs two CPUs";
  const ConfinedTo two(CpuList{cpus[0], cpus[1]});
  const std::unique_ptr<App> app = *App::Create(Logged({}));
  EXPECT_EQ(app->runtime()->concurrency(), 2U);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "thread model \"default\": fiber v2, 2 workers (2 CPUs available)",
                      Read(*app));
}

TEST_F(AppLogTest, SaysThatAQuotaSetTheNumberOfWorkers) {
  struct UnderAQuota final : ThreadModel {
    Result<Layout> Plan(const Topology& /*topology*/) const override {
      return FiberModel().Plan({.nodes = {{0, 1, 2, 3, 4, 5, 6, 7}}, .cpu_quota = 1.5});
    }
  };
  const std::unique_ptr<App> app =
      *App::Create(Logged({.thread_models = {{.model = std::make_shared<UnderAQuota>()}}}));
  EXPECT_EQ(app->runtime()->concurrency(), 2U);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "2 workers (the cgroup allows 1.5 CPUs)", Read(*app));
}

TEST_F(AppLogTest, NamesTheMethodOfAStuckHandler) {
  std::unique_ptr<App> app;
  const auto service = std::make_shared<RawService>("test.Stuck");
  service->On("/test.Stuck/Block", [&](ServerContext& /*context*/, const Buffer& /*request*/, Buffer& /*reply*/) {
    const auto named = [&] { return Read(*app).find("stuck in /test.Stuck/Block") != std::string::npos; };
    EXPECT_TRUE(Eventually(named));
    return Status();
  });
  app = StartApp(Logged(MakeConfig(ModelKind::kFiberV2)), service);
  RawPeer peer(*app->address());
  ASSERT_TRUE(peer.Send("/test.Stuck/Block", ""));
  EXPECT_TRUE(peer.Receive());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "stuck in /test.Stuck/Block", Read(*app));
}

}  // namespace
}  // namespace trpc::test
