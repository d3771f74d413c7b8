// `trpcctl tune`.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "trpc/ctl/commands.h"
#include "trpc/ctl/load/run.h"
#include "trpc/ctl/report/contest.h"
#include "trpc/ctl/tune/trial_server.h"
#include "trpc/runtime/topology.h"

namespace trpc::ctl {
namespace {

using namespace std::chrono_literals;
using Model = Candidate::Model;

constexpr uint32_t kMostWorkers = 1024;

constexpr std::array kTuneFlags = {
    Flag{"config", "FILE", "", "the server's config, which is only read; required"},
    Flag{"service", "NAME", "", "the entry of server.service to load [the first]"},
    Flag{"models", "LIST", "current,fiber-v1,fiber-v2,merge,separate,actor", "which to try"},
    Flag{"workers", "LIST", "", "the numbers of threads for handlers [half, once and twice the usable CPUs]"},
    Flag{"rounds", "N", "3", "how many times to try each candidate"},
    Flag{"rate", "N", "0", "rank by p99 at this many calls a second, not by throughput"},
    kGoalFlag,
    Flag{"warmup", "TIME", "250ms", "how long to apply the load before measuring"},
    Flag{"duration", "TIME", "1s", "how long to measure each run"},
    Flag{"start-timeout", "TIME", "30s", "how long the server may take to listen"},
};

std::set<uint32_t> ReadWorkers(Flags& flags) {
  const std::vector<uint32_t> given = flags.Numbers("workers", 1, kMostWorkers);
  if (flags.Has("workers")) return {given.begin(), given.end()};
  const Result<Topology> topology = Topology::Detect();
  flags.Complain(topology.status());
  if (!topology.ok()) return {};
  const auto cpus = static_cast<uint32_t>(
      std::min(static_cast<double>(topology->Cpus().size()), std::ceil(topology->cpu_quota.value_or(kMostWorkers))));
  return {std::max(cpus / 2, 1U), cpus, std::min(2 * cpus, kMostWorkers)};
}

std::vector<Candidate> ReadCandidates(Flags& flags, const ServerFile& file) {
  // In the order of Model, and then the user's own.
  const std::vector<std::string> known = {"fiber-v1", "fiber-v2", "merge", "separate", "actor", "current"};
  // Its handlers may count on running one at a time, which no other model does by default.
  if (file.model() == Model::kActor) flags.Default("models", "current,actor");
  const std::set<uint32_t> workers = ReadWorkers(flags);
  std::vector<Candidate> candidates;
  std::set<std::string> seen;
  for (const std::string& written : flags.List("models")) {
    const std::string name = internal::Fold(written);
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) {
      flags.Complain(Invalid(fmt::format("--models: {} is not one of {}", Quote(written), internal::Join(known))));
    } else if (!seen.insert(name).second) {
      continue;
    } else if (name == "current") {
      candidates.insert(candidates.begin(), {.name = name, .model = file.model()});
    } else {
      const auto model = static_cast<Model>(found - known.begin());
      for (const uint32_t count : workers) candidates.push_back({fmt::format("{} x{}", name, count), model, count});
    }
  }
  if (candidates.empty()) flags.Complain(Invalid("--models is empty"));
  return candidates;
}

Status CheckCommand(const std::vector<std::string>& command) {
  if (command.empty()) return Invalid("give the command that starts your server after --");
  const auto has_placeholder = [](const std::string& word) {
    return word.find(kConfigPlaceholder) != std::string::npos;
  };
  const auto names_config = [](const std::string& word) {
    const std::string name = word.substr(0, word.find('='));
    return name == "--config" || name == "-config";
  };
  if (std::ranges::any_of(command, has_placeholder) || std::ranges::none_of(command, names_config)) return {};
  return Invalid("leave --config out of the server's command, or write {config} for its file: each trial has its own");
}

Result<ExitCode> Tune(Flags& flags) {
  if (!flags.Has("config")) flags.Complain(Invalid("--config is required"));
  flags.Complain(CheckCommand(flags.operands()));
  if (!flags.status().ok()) return flags.status();
  const Result<ServerFile> file = ServerFile::Read(flags.Text("config"), flags.Text("service"));
  if (!file.ok()) return file.status();
  flags.Default("protocol", file->protocol());
  // The server is this process's own child, under an address that its certificate is unlikely to hold.
  if (file->has_tls() && !flags.Has("ca-cert")) flags.Default("insecure", "");

  LoadPlan plan = ReadPlan(flags);
  ContestRules rules{.command = flags.operands(),
                     .start_timeout = flags.Time("start-timeout", 1ms, 1h),
                     .rounds = flags.Number("rounds", 1, 100),
                     .rate = flags.Number("rate", 0, kMaxRate),
                     .goal = ReadGoal(flags)};
  const std::vector<Candidate> candidates = ReadCandidates(flags, *file);
  const Output output(flags);
  if (!flags.status().ok()) return flags.status();

  PrepareForRuns();
  Contest contest(*file, std::move(rules), plan, candidates, [&] { return ReadKinds(flags, plan); });
  if (Status status = contest.Run(); !status.ok()) return status;
  const Standing* const choice = Recommend(contest.standings());
  if (choice == nullptr) return Status(StatusCode::kAborted, contest.standings().front().failure);
  const bool meets_goal = !contest.rules().goal || choice->rate.median() > 0;
  if (!meets_goal) {
    fmt::print(stderr, "trpcctl tune: no candidate met {} at any rate\n", contest.rules().goal->text);
    return kFailed;
  }
  // If this is interrupted, the ranking still stands.
  if (output.has_page()) std::ignore = contest.ProfileLeaders();
  if (Status status = output.Write("trpcctl tune", ContestReport(contest, *file, *choice)); !status.ok()) return status;
  return kSucceeded;
}

}  // namespace

int RunTune(std::span<char*> args) {
  return RunCommand(
      {.name = "tune",
       .synopsis = "--config=FILE [FLAGS] -- SERVER_COMMAND",
       .description =
           "Starts your server on loopback under each thread model, loads it, ranks the models and prints the\n"
           "config of the best. The command is given --config=FILE, or the file in place of {config}.",
       .groups = {{"Trials", kTuneFlags},
                  {"Calls; repeat these from --method for a mix", kKindFlags},
                  {"Load", kLoadFlags},
                  {"Output", kOutputFlags},
                  {"Schema", kSchemaFlags},
                  {"Wire; the protocol and TLS follow the config", kWireFlags}},
       .most_operands = SIZE_MAX,
       .run = Tune},
      args);
}

}  // namespace trpc::ctl
