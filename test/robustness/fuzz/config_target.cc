// A config file is either read and described, or refused with its name. `trpcctl tune` must be able to rewrite it.

#include <filesystem>
#include <tuple>

#include "test/robustness/fuzz/target.h"
#include "test/trpc/config/folder.h"
#include "trpc/config/describe.h"
#include "trpc/ctl/tune/server_file.h"

namespace trpc::test {
namespace {

constexpr std::string_view kName = "fuzz.yaml";

class ConfigTarget final : public FuzzTarget {
 public:
  // Each example, and the same with every key written out.
  std::vector<std::string> Seeds() override {
    std::vector<std::string> seeds = {
        "base: &base {ip: '${HOST:-127.0.0.1}', port: 0x50}\nserver:\n  service:\n    - <<: [*base]\n      name: a\n"
        "client:\n  service:\n    - {name: b, target: '127.0.0.1:1(2),[::1]:2,unix:/a'}\n"
        "plugins:\n  log:\n    default:\n      - {name: default, min_level: 2, sinks: {stdout: {}}}\n"};
    for (const auto& file : std::filesystem::recursive_directory_iterator(SOURCE_ROOT "/examples")) {
      if (file.path().extension() == ".yaml") seeds.push_back(ReadFile(file.path()));
    }
    for (size_t i = seeds.size(); i-- > 0;) {
      if (const Result<std::string> resolved = Resolve(seeds[i]); resolved.ok()) seeds.push_back(*resolved);
    }
    return seeds;
  }

  void Run(std::string_view input) override {
    const Result<std::string> resolved = Resolve(input);
    TRPC_CHECK(resolved.ok() || resolved.status().message().starts_with(kName), resolved.status().ToString().c_str());

    const Result<ctl::ServerFile> file = ctl::ServerFile::Read(folder_.Write(std::string(kName), input), "");
    if (!file.ok()) return;
    const ctl::Candidate candidate{.model = ctl::Candidate::Model::kSeparate, .workers = 2};
    std::ignore = file->Caveats(candidate);
    const std::string trial = file->ForTrial(candidate, 1, [] { return uint16_t{2}; }, "logs");
    TRPC_CHECK(!resolved.ok() || ConfigNode::Parse(trial, kName).ok(), "a trial's config is not YAML");
  }

 private:
  static Result<std::string> Resolve(std::string_view text) {
    const Result<Config> config = ParseConfig(text, kName);
    if (!config.ok()) return config.status();
    return DescribeConfig(*config, {.nodes = {{0, 1, 2, 3}, {4, 5, 6, 7}}});
  }

  const Folder folder_;
};

}  // namespace

std::unique_ptr<FuzzTarget> NewConfigTarget() { return std::make_unique<ConfigTarget>(); }

}  // namespace trpc::test
