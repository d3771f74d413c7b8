// `trpcctl bench`.

#include <algorithm>
#include <array>

#include "trpc/ctl/commands.h"
#include "trpc/ctl/load/run.h"
#include "trpc/ctl/report/runs.h"

namespace trpc::ctl {
namespace {

constexpr std::string_view kTitle = "trpcctl bench";

constexpr std::array kBenchFlags = {
    Flag{"rate", "N[,N...]", "0", "calls a second, timed from when each was due; 0 follows each reply with a call"},
    kGoalFlag,
    Flag{"warmup", "TIME", "500ms", "how long to apply the load before measuring"},
    Flag{"duration", "TIME", "5s", "how long to measure each run"},
};

Result<ExitCode> Bench(Flags& flags) {
  LoadPlan plan = ReadPlan(flags);
  const std::optional<Goal> goal = ReadGoal(flags);
  const std::vector<uint32_t> rates = flags.Numbers("rate", flags.List("rate").size() > 1 ? 1 : 0, kMaxRate);
  const Output output(flags);
  if (!flags.Has("target")) flags.Complain(Invalid("--target is required"));
  if (Status status = ReadKinds(flags, plan); !status.ok()) return status;

  PrepareForRuns();
  Report report;
  bool succeeded = false;
  if (!goal && rates.size() == 1) {
    const Result<Outcome> outcome = RunLoad(plan, rates[0], "");
    if (!outcome.ok()) return outcome.status();
    report = RunReport(plan, *outcome);
    succeeded = outcome->flawless();
  } else {
    const Sweep sweep = rates.size() > 1
                            ? RunRates(rates, RunsOf(plan, ""))
                            : FindHighestRate(*goal, rates[0] != 0 ? rates[0] : kFirstRateOfSweep, RunsOf(plan, ""));
    if (sweep.runs.empty()) return sweep.cut_short;
    report = SweepReport(plan, sweep, goal);
    succeeded = sweep.cut_short.ok() &&
                (goal ? sweep.Best(*goal) != nullptr : std::ranges::all_of(sweep.runs, &Outcome::flawless));
  }
  if (Status status = output.Write(kTitle, report); !status.ok()) return status;
  return succeeded ? kSucceeded : kFailed;
}

}  // namespace

int RunBench(std::span<char*> args) {
  return RunCommand({.name = "bench",
                     .synopsis = "--target=ADDRESS [FLAGS]",
                     .description = "Loads a server, then prints its throughput, latency percentiles and errors.",
                     .groups = {{"Server", kAddressFlags},
                                {"Runs", kBenchFlags},
                                {"Calls; repeat these from --method for a mix", kKindFlags},
                                {"Load", kLoadFlags},
                                {"Output", kOutputFlags},
                                {"Schema", kSchemaFlags},
                                {"Wire", kWireFlags}},
                     .run = Bench},
                    args);
}

}  // namespace trpc::ctl
