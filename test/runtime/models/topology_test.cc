#include "trpc/runtime/topology.h"
#include "test/support/confined.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "trpc/runtime/internal/cgroup.h"

namespace trpc {
namespace {

TEST(CpuListTest, ReadsNumbersAndRangesInAnyOrder) {
  EXPECT_EQ(*ParseCpuList("0-4,6"), (CpuList{0, 1, 2, 3, 4, 6}));
  EXPECT_EQ(*ParseCpuList(" 7, 2 - 3,3,0 "), (CpuList{0, 2, 3, 7}));
  EXPECT_EQ(*ParseCpuList("8191"), CpuList{8191});
  EXPECT_EQ(*ParseCpuList(" "), CpuList());
}

TEST(CpuListTest, PrintsWhatItReads) {
  for (const char* text : {"", "3", "0-1", "0-4,6", "1,3,5-9,64-127"}) {
    EXPECT_EQ(FormatCpuList(*ParseCpuList(text)), text);
  }
}

TEST(CpuListTest, RefusesAnythingElse) {
  for (const char* text : {"a", "-1", "1-", "1,,2", "1,", "1-2-3", "1 2", "+1", "0x1", "8192", "0-99999999999999"}) {
    EXPECT_EQ(ParseCpuList(text).status().code(), StatusCode::kInvalidArgument) << text;
  }
}

TEST(CpuListTest, ErrorQuotesTheBadItem) {
  EXPECT_EQ(ParseCpuList("0,5-2").status().message(), R"("5-2" runs backwards; a CPU list looks like "0-4,6")");
  EXPECT_EQ(ParseCpuList("0,x\ny").status().message(),
            R"("x\ny" is not a CPU or range within 0-8191; a CPU list looks like "0-4,6")");
}

Topology DetectSynthetic(const char* description) {
  setenv("HWLOC_SYNTHETIC", description, 1);
  Result<Topology> topology = Topology::Detect();
  unsetenv("HWLOC_SYNTHETIC");
  return *topology;
}

TEST(TopologyTest, FindsTheNodesOfASyntheticMachine) {
  const Topology topology = DetectSynthetic("pack:2 numa:1 core:12 pu:2");
  EXPECT_EQ(topology.nodes, (std::vector{*ParseCpuList("0-23"), *ParseCpuList("24-47")}));
  EXPECT_EQ(topology.cpu_quota, std::nullopt);
  EXPECT_EQ(topology.home_node, 0U);
}

TEST(TopologyTest, FindsSeveralNodesInOnePackage) {
  EXPECT_EQ(DetectSynthetic("pack:1 numa:2 l3:1 core:2 pu:1").nodes, (std::vector<CpuList>{{0, 1}, {2, 3}}));
}

TEST(TopologyTest, CpuNearSeveralKindsOfMemoryIsInOneNode) {
  EXPECT_EQ(DetectSynthetic("[numa] pack:2 [numa] [numa] core:2 pu:1").nodes, (std::vector<CpuList>{{0, 1}, {2, 3}}));
}

TEST(TopologyTest, HasOnlyTheCpusOfTheAffinity) {
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  const CpuList cpus = Topology::Detect()->Cpus();
  ASSERT_EQ(std::ssize(cpus), CPU_COUNT(&before));

  const test::ConfinedTo one(CpuList{cpus.back()});
  EXPECT_EQ(Topology::Detect()->nodes, std::vector<CpuList>{{cpus.back()}});
}

class CpuQuotaTest : public testing::Test {
 protected:
  static constexpr const char* kV2Mount = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n";

  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& name, const std::string& text) const {
    const std::filesystem::path path = root_ + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  void WriteV1Quota(const std::string& cgroup, const std::string& quota) const {
    Write(cgroup + "/cpu.cfs_quota_us", quota + "\n");
    Write(cgroup + "/cpu.cfs_period_us", "100000\n");
  }
  std::optional<double> Quota() const { return internal::ReadCpuQuota(root_); }

 private:
  std::string root_ = testing::TempDir() + "cgroupXXXXXX";
};

TEST_F(CpuQuotaTest, IsAbsentWithoutCgroups) { EXPECT_EQ(Quota(), std::nullopt); }

TEST_F(CpuQuotaTest, V2InAContainerIsAtTheMountPoint) {
  Write("/proc/self/mountinfo", kV2Mount);
  Write("/proc/self/cgroup", "0::/\n");
  Write("/sys/fs/cgroup/cpu.max", "150000 100000\n");
  EXPECT_EQ(Quota(), 1.5);
  for (const char* unlimited : {"max 100000\n", "", "100 0\n", "nonsense"}) {
    Write("/sys/fs/cgroup/cpu.max", unlimited);
    EXPECT_EQ(Quota(), std::nullopt) << unlimited;
  }
}

TEST_F(CpuQuotaTest, TightestAncestorWins) {
  Write("/proc/self/mountinfo", kV2Mount);
  Write("/proc/self/cgroup", "0::/pods/a:b/app\n");
  Write("/sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
  Write("/sys/fs/cgroup/pods/a:b/cpu.max", "125000 50000\n");
  Write("/sys/fs/cgroup/pods/a:b/app/cpu.max", "400000 100000\n");
  Write("/sys/fs/cgroup/pods/other/cpu.max", "10000 100000\n");
  EXPECT_EQ(Quota(), 2.5);
}

TEST_F(CpuQuotaTest, V1IsInTheHierarchyOfTheCpuController) {
  Write("/proc/self/mountinfo",
        "31 25 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 25 0:28 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 25 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n");
  Write("/proc/self/cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/jobs/app\n0::/\n");
  WriteV1Quota("/sys/fs/cgroup/cpu,cpuacct/other", "10000");
  WriteV1Quota("/sys/fs/cgroup/cpu,cpuacct/jobs/app", "-1");
  EXPECT_EQ(Quota(), std::nullopt);
  WriteV1Quota("/sys/fs/cgroup/cpu,cpuacct/jobs", "300000");
  EXPECT_EQ(Quota(), 3);
}

TEST_F(CpuQuotaTest, MountOfASubtreeCountsOnlyIfItHoldsTheProcess) {
  Write("/proc/self/mountinfo", R"(32 25 0:28 /docker/a\134x2db /my\040cgroup ro - cgroup cgroup rw,cpu)");
  WriteV1Quota("/my cgroup", "50000");
  Write("/proc/self/cgroup", R"(2:cpu:/docker/a\x2db)");
  EXPECT_EQ(Quota(), 0.5);
  Write("/proc/self/cgroup", "2:cpu:/docker/other");
  EXPECT_EQ(Quota(), std::nullopt);
}

}  // namespace
}  // namespace trpc
