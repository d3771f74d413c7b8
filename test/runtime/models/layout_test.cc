#include <gtest/gtest.h>
#include <sched.h>

#include <algorithm>
#include <initializer_list>
#include <string>
#include <vector>

#include "test/support/every_model.h"
#include "trpc/runtime/models/actor.h"
#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/models/merge.h"
#include "trpc/runtime/models/separate.h"

namespace trpc {
namespace {

using Sizes = std::vector<size_t>;

Topology Machine(std::initializer_list<const char*> nodes, std::optional<double> quota = {}) {
  Topology topology{.cpu_quota = quota};
  for (const char* cpus : nodes) topology.nodes.push_back(*ParseCpuList(cpus));
  return topology;
}

Topology TwoNodes() { return Machine({"0-23", "24-47"}); }

Sizes GroupSizes(const Result<Layout>& layout) {
  Sizes sizes;
  for (const GroupLayout& group : layout->groups) sizes.push_back(group.workers.size());
  return sizes;
}

std::string Error(const Result<Layout>& layout) { return std::string(layout.status().message()); }

TEST(FiberLayoutTest, DefaultsToAnUnboundV2WorkerPerCpu) {
  const Layout layout = *FiberModel().Plan(Machine({"2,5"}));
  EXPECT_EQ(Describe(layout),
            "fiber v2, 2 workers (2 CPUs available)\n"
            "  fiber0: 2 threads on any CPU, node 0; polls and runs handlers\n");
  EXPECT_TRUE(layout.groups[0].local_queues);
  EXPECT_FALSE(layout.groups[0].sticky);
}

TEST(FiberLayoutTest, V1HasNoLocalQueues) {
  EXPECT_FALSE(FiberModel({.fiber_scheduling_name = FiberScheduling::kV1}).Plan(TwoNodes())->groups[0].local_queues);
}

TEST(FiberLayoutTest, QuotaIsRoundedUpAndNamed) {
  EXPECT_EQ(FiberModel().Plan(Machine({"0-63"}, 1.5))->summary, "fiber v2, 2 workers (the cgroup allows 1.5 CPUs)");
  EXPECT_EQ(GroupSizes(FiberModel().Plan(Machine({"0-63"}, 0.1))), Sizes{1});
  EXPECT_EQ(GroupSizes(FiberModel().Plan(Machine({"0-3"}, 16))), Sizes{4});
}

TEST(FiberLayoutTest, HintOverridesCpusAndQuota) {
  EXPECT_EQ(FiberModel({.concurrency_hint = 32}).Plan(Machine({"0-1"}, 1))->summary,
            "fiber v2, 32 workers (set by concurrency_hint) in 3 groups");
}

TEST(FiberLayoutTest, AutomaticGroupsHoldEightToFifteen) {
  for (size_t workers = 1; workers <= 200; ++workers) {
    size_t total = 0;
    for (const size_t size : GroupSizes(FiberModel({.concurrency_hint = workers}).Plan(Machine({"0-63"})))) {
      EXPECT_GE(size, std::min<size_t>(workers, 8)) << workers;
      EXPECT_LE(size, 15U) << workers;
      total += size;
    }
    EXPECT_EQ(total, workers);
  }
}

TEST(FiberLayoutTest, ExplicitGroupSizeIsAnUpperBound) {
  EXPECT_EQ(GroupSizes(FiberModel({.scheduling_group_size = 4}).Plan(Machine({"0-9"}))), (Sizes{4, 3, 3}));
  EXPECT_EQ(GroupSizes(FiberModel({.scheduling_group_size = 48}).Plan(TwoNodes())), (Sizes{24, 24}));
}

TEST(FiberLayoutTest, GroupsStayOnTheirNodeAndStealOnlyThere) {
  EXPECT_EQ(Describe(*FiberModel().Plan(TwoNodes())),
            "fiber v2, 48 workers (48 CPUs available) in 4 groups\n"
            "  fiber0: 12 threads on CPUs 0-23, node 0; polls and runs handlers; steals from fiber1 (1 in 16)\n"
            "  fiber1: 12 threads on CPUs 0-23, node 0; polls and runs handlers; steals from fiber0 (1 in 16)\n"
            "  fiber2: 12 threads on CPUs 24-47, node 1; polls and runs handlers; steals from fiber3 (1 in 16)\n"
            "  fiber3: 12 threads on CPUs 24-47, node 1; polls and runs handlers; steals from fiber2 (1 in 16)\n");
}

TEST(FiberLayoutTest, EachRatioGovernsItsOwnVictims) {
  const Layout layout = *FiberModel({.work_stealing_ratio = 0, .cross_numa_work_stealing_ratio = 64}).Plan(TwoNodes());
  Sizes victims;
  for (const GroupLayout::Victim& victim : layout.groups[2].victims) {
    victims.push_back(victim.group);
    EXPECT_EQ(victim.ratio, 64U);
  }
  EXPECT_EQ(victims, (Sizes{0, 1}));
}

TEST(FiberLayoutTest, FewWorkersShareTheHomeNodeUnlessNumaAware) {
  Topology topology = TwoNodes();
  topology.home_node = 1;
  EXPECT_EQ(Describe(*FiberModel({.concurrency_hint = 4}).Plan(topology)),
            "fiber v2, 4 workers (set by concurrency_hint)\n"
            "  fiber0: 4 threads on CPUs 24-47, node 1; polls and runs handlers\n");
  EXPECT_EQ(GroupSizes(FiberModel({.concurrency_hint = 4, .numa_aware = true}).Plan(topology)), (Sizes{2, 2}));
  EXPECT_EQ(GroupSizes(FiberModel({.concurrency_hint = 1, .numa_aware = true}).Plan(topology)), Sizes{1});
}

TEST(FiberLayoutTest, NodesGetWorkersInProportionToTheirCpus) {
  EXPECT_EQ(GroupSizes(FiberModel({.concurrency_hint = 16}).Plan(Machine({"0-1", "2-7"}))), (Sizes{4, 12}));
}

TEST(FiberLayoutTest, AccessibleCpusBoundAndCountTheWorkers) {
  EXPECT_EQ(Describe(*FiberModel({.fiber_worker_accessible_cpus = {32, 30, 31, 30}}).Plan(TwoNodes())),
            "fiber v2, 3 workers (3 CPUs in fiber_worker_accessible_cpus)\n"
            "  fiber0: 3 threads on CPUs 30-32, node 1; polls and runs handlers\n");
}

TEST(FiberLayoutTest, PinnedWorkersHaveACpuEach) {
  const Layout layout = *FiberModel({.fiber_worker_disallow_cpu_migration = true}).Plan(Machine({"0,2,4", "1"}));
  ASSERT_EQ(layout.groups.size(), 2U);
  EXPECT_EQ(layout.groups[0].workers, (std::vector<CpuList>{{0}, {2}, {4}}));
  EXPECT_EQ(layout.groups[1].workers, std::vector<CpuList>{{1}});
}

TEST(FiberLayoutTest, ImpossibleOptionsAreNamed) {
  const Topology topology = Machine({"0-3"});
  EXPECT_EQ(Error(FiberModel({.fiber_worker_accessible_cpus = {3, 4, 5}}).Plan(topology)),
            "fiber_worker_accessible_cpus includes 4-5, but this process may only use 0-3");
  EXPECT_EQ(Error(FiberModel({.concurrency_hint = 5, .fiber_worker_disallow_cpu_migration = true}).Plan(topology)),
            "fiber_worker_disallow_cpu_migration needs a CPU for each worker, but concurrency_hint is 5 and this "
            "process may use only 4 CPUs");
  EXPECT_EQ(Error(FiberModel({.concurrency_hint = 1'000'000'000}).Plan(topology)),
            "concurrency_hint is 1000000000, but the most is 1024");
  EXPECT_EQ(Error(FiberModel({.fiber_stack_size = 128}).Plan(topology)),
            "fiber_stack_size is 128, but must be from 32768 to 1073741824 bytes");
  EXPECT_EQ(Error(FiberModel().Plan({})), "the topology has no CPUs");
}

TEST(LayoutTest, EveryModelTakesAStackSize) {
  constexpr size_t kSize = 131'072;
  EXPECT_EQ(FiberModel({.fiber_stack_size = kSize}).Plan(TwoNodes())->stack_size, kSize);
  EXPECT_EQ(MergeModel({.fiber_stack_size = kSize}).Plan(TwoNodes())->stack_size, kSize);
  EXPECT_EQ(SeparateModel({.fiber_stack_size = kSize}).Plan(TwoNodes())->stack_size, kSize);
}

TEST(LayoutTest, HandlersRunOnlyOnTheListedCpus) {
  const CpuList cpus = {Topology::Detect()->Cpus().back()};
  const auto check = [&](const ThreadModel& model) {
    const std::unique_ptr<Runtime> runtime = *Runtime::Start(model);
    test::RunOn(*runtime, [&] {
      cpu_set_t set;
      ASSERT_EQ(sched_getaffinity(0, sizeof set, &set), 0);
      EXPECT_EQ(CPU_COUNT(&set), 1);
      EXPECT_EQ(sched_getcpu(), cpus[0]);
    });
  };
  check(FiberModel({.concurrency_hint = 2, .fiber_worker_accessible_cpus = cpus}));
  check(MergeModel({.io_cpu_affinitys = cpus, .disallow_cpu_migration = true}));
  check(SeparateModel({.handle_cpu_affinitys = cpus}));
}

TEST(MergeLayoutTest, ThreadsShareNothingAndUseEveryNode) {
  const Layout layout = *MergeModel().Plan(Machine({"0-23", "24-47"}, 1.5));
  EXPECT_EQ(Describe(layout),
            "merge, 2 threads (the cgroup allows 1.5 CPUs)\n"
            "  merge0: 1 thread on CPUs 0-23, node 0; polls and runs handlers\n"
            "  merge1: 1 thread on CPUs 24-47, node 1; polls and runs handlers\n");
  EXPECT_TRUE(std::ranges::all_of(layout.groups, &GroupLayout::sticky));
}

TEST(MergeLayoutTest, ThreadsArePinnedWithinTheirList) {
  MergeOptions options{.io_cpu_affinitys = {4, 6}, .disallow_cpu_migration = true};
  EXPECT_EQ(Describe(*MergeModel(options).Plan(TwoNodes())),
            "merge, 2 threads (2 CPUs in io_cpu_affinitys)\n"
            "  merge0: 1 thread pinned to CPU 4, node 0; polls and runs handlers\n"
            "  merge1: 1 thread pinned to CPU 6, node 0; polls and runs handlers\n");
  options.io_thread_num = 3;
  EXPECT_EQ(Error(MergeModel(options).Plan(TwoNodes())),
            "disallow_cpu_migration needs a CPU for each thread, but io_thread_num is 3 and io_cpu_affinitys has only "
            "2 CPUs");
}

TEST(SeparateLayoutTest, IoThreadsFeedOneStickyGroup) {
  const Layout layout = *SeparateModel().Plan(Machine({"0-7"}));
  EXPECT_EQ(Describe(layout),
            "separate non_steal, 2 IO threads (8 CPUs available) and 8 handle threads (8 CPUs available)\n"
            "  handle: 8 threads on any CPU, node 0; runs handlers\n"
            "  io0: 1 thread on any CPU, node 0; polls for handle\n"
            "  io1: 1 thread on any CPU, node 0; polls for handle\n");
  EXPECT_TRUE(layout.groups[0].sticky);
  EXPECT_FALSE(layout.groups[0].local_queues);
}

TEST(SeparateLayoutTest, StealAddsLocalQueues) {
  EXPECT_TRUE(SeparateModel({.scheduling_name = SeparateScheduling::kSteal}).Plan(TwoNodes())->groups[0].local_queues);
}

TEST(SeparateLayoutTest, PinnedKindsShareACpuOnlyIfTheyMust) {
  const auto pins = [](const char* cpus, SeparateOptions options) {
    options.disallow_cpu_migration = true;
    const Layout layout = *SeparateModel(std::move(options)).Plan(Machine({cpus}));
    std::vector<CpuList> groups;
    for (const GroupLayout& group : layout.groups) {
      groups.emplace_back();
      for (const CpuList& worker : group.workers) groups.back().push_back(worker.at(0));
    }
    return groups;
  };
  EXPECT_EQ(pins("0-3", {}), (std::vector<CpuList>{{1, 2, 3}, {0}}));
  EXPECT_EQ(pins("0-3", {.handle_cpu_affinitys = {0, 1}}), (std::vector<CpuList>{{0, 1}, {2}}));
  EXPECT_EQ(pins("0-3", {.io_cpu_affinitys = {2, 3}}), (std::vector<CpuList>{{0, 1}, {2}, {3}}));
  EXPECT_EQ(pins("0-1", {.handle_thread_num = 2}), (std::vector<CpuList>{{0, 1}, {0}}));
}

TEST(SeparateLayoutTest, ErrorsNameTheKindOfThread) {
  EXPECT_EQ(Error(SeparateModel({.io_cpu_affinitys = {9}}).Plan(Machine({"0-3"}))),
            "io_cpu_affinitys includes 9, but this process may only use 0-3");
  EXPECT_EQ(Error(SeparateModel({.handle_thread_num = 5000}).Plan(Machine({"0-3"}))),
            "handle_thread_num is 5000, but the most is 1024");
}

TEST(ActorLayoutTest, IoThreadsFeedOneGroupWhoseTasksResumeAnywhere) {
  const Layout layout = *ActorModel().Plan(Machine({"0-3"}));
  EXPECT_EQ(Describe(layout),
            "actor, 1 IO thread (4 CPUs available) and 4 handle threads (4 CPUs available)\n"
            "  actor: 4 threads on any CPU, node 0; runs handlers\n"
            "  io0: 1 thread on any CPU, node 0; polls for actor\n");
  EXPECT_FALSE(layout.groups[0].sticky);
  EXPECT_TRUE(layout.groups[0].local_queues);
}

}  // namespace
}  // namespace trpc
