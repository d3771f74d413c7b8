#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "trpc/config/node.h"
#include "trpc/ctl/tune/candidate.h"

namespace YAML {  // NOLINT(readability-identifier-naming): yaml-cpp's.
class Node;
}  // namespace YAML

namespace trpc::ctl {

// The user's config, and the copies of it that trials run on. It is read as plain YAML, since the server may have
// plugins that trpcctl does not.
class ServerFile {
 public:
  // `service` names the entry of `server.service` to load, and is empty for the first. Its thread model is tuned.
  static Result<ServerFile> Read(const std::string& path, const std::string& service);

  // Of that entry.
  std::string protocol() const;
  bool has_tls() const;
  Candidate::Model model() const;

  // The `global.threadmodel` block.
  std::string Block(const Candidate& candidate) const;
  // What else the user has to know or change on pasting it.
  std::vector<std::string> Caveats(const Candidate& candidate) const;

  // A whole config under which the server can run beside the real one: it listens only on `port` and on others from
  // `reserve_port`, all on loopback, has no admin port, registers nowhere and keeps its log files in `folder`.
  std::string ForTrial(const Candidate& candidate, uint16_t port, const std::function<uint16_t()>& reserve_port,
                       const std::string& folder) const;

 private:
  struct Instance {
    std::string type;
    std::string name;
    ConfigNode node;
  };

  // Of an entry of `server.service` or `client.service`. Null if it names none that exists.
  const Instance* InstanceOf(const ConfigNode& entry) const;
  YAML::Node ThreadModels(const Candidate& candidate) const;

  ConfigNode document_;
  ConfigNode entry_;
  // The first is the default one.
  std::vector<Instance> instances_;
  Instance tuned_;
};

}  // namespace trpc::ctl
