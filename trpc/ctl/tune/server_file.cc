#include "trpc/ctl/tune/server_file.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <utility>

#include "trpc/config/config.h"
#include "trpc/ctl/flags.h"

#include "trpc/ctl/tune/stable_sort.h"

namespace trpc::ctl {
namespace {

using Kind = ConfigNode::Kind;
using Model = Candidate::Model;
using internal::Fold;

YAML::Node ToYaml(const ConfigNode& node) {
  if (node.kind() == Kind::kEmpty) return YAML::Node(YAML::NodeType::Null);
  // Variables have been replaced once, and must not be again.
  if (node.kind() == Kind::kScalar) return YAML::Node(absl::StrReplaceAll(std::string(node.text()), {{"${", "$${"}}));
  YAML::Node yaml(node.kind() == Kind::kList ? YAML::NodeType::Sequence : YAML::NodeType::Map);
  for (const ConfigNode& child : node.children()) {
    node.kind() == Kind::kList ? yaml.push_back(ToYaml(child)) : yaml.force_insert(child.key(), ToYaml(child));
  }
  return yaml;
}

// What is edited here must have the shape that the server expects.
Status CheckShapes(const ConfigNode& document) {
  std::vector<ConfigNode> maps = {document, document["global"], document["global"]["threadmodel"], document["server"]};
  std::vector<ConfigNode> lists = document["global"]["threadmodel"].children();
  lists.insert(lists.end(),
               {document["server"]["service"], document["client"]["service"], document["plugins"]["log"]["default"]});
  for (const ConfigNode& list : lists) {
    if (list.kind() != Kind::kEmpty && list.kind() != Kind::kList) return list.Expect(Kind::kList);
    for (const ConfigNode& item : list.children()) maps.insert(maps.end(), {item, item["sinks"]["local_file"]});
  }
  for (const ConfigNode& map : maps) {
    if (map.kind() != Kind::kEmpty && map.kind() != Kind::kMap) return map.Expect(Kind::kMap);
  }
  return {};
}

std::string TypeOf(Model model) {
  if (model == Model::kFiberV1 || model == Model::kFiberV2) return "fiber";
  return model == Model::kActor ? "actor" : "default";
}

Model ModelOf(const std::string& type, const ConfigNode& instance) {
  if (type == "fiber")
    return Fold(instance["fiber_scheduling_name"].text()) == "v2" ? Model::kFiberV2 : Model::kFiberV1;
  if (type == "default")
    return Fold(instance["io_handle_type"].text()) == "separate" ? Model::kSeparate : Model::kMerge;
  return type == "actor" ? Model::kActor : Model::kCustom;
}

YAML::Node InstanceFor(const Candidate& candidate, const std::string& name, const ConfigNode& original) {
  YAML::Node instance;
  instance["instance_name"] = name;
  if (TypeOf(candidate.model) == "fiber") {
    instance["fiber_scheduling_name"] = candidate.model == Model::kFiberV1 ? "v1" : "v2";
    instance["concurrency_hint"] = candidate.workers;
  } else if (candidate.model == Model::kMerge) {
    instance["io_handle_type"] = "merge";
    instance["io_thread_num"] = candidate.workers;
  } else {
    if (candidate.model == Model::kSeparate) instance["io_handle_type"] = "separate";
    instance["io_thread_num"] = std::max(candidate.workers / 4, 1U);
    instance["handle_thread_num"] = candidate.workers;
  }
  if (original["fiber_stack_size"].present()) instance["fiber_stack_size"] = ToYaml(original["fiber_stack_size"]);
  return instance;
}

// Equal for entries that share their connections. Empty for one that takes any free port.
std::string AddressOf(const ConfigNode& entry) {
  const std::string_view path = Fold(entry["socket_type"].text()) == "net" ? "" : entry["unix_path"].text();
  if (!path.empty()) return std::string(path);
  const Result<uint16_t> port = entry["port"].As<uint16_t>();
  if (!port.ok() || *port == 0) return "";
  return fmt::format("{} {} {}", entry["ip"].present() ? entry["ip"].text() : "127.0.0.1", entry["nic"].text(), *port);
}

void ListenOnLoopback(YAML::Node entry, uint16_t port) {
  for (const char* key : {"nic", "is_ipv6", "socket_type", "unix_path"}) entry.remove(key);
  entry["ip"] = "127.0.0.1";
  entry["port"] = port;
}

}  // namespace

Result<ServerFile> ServerFile::Read(const std::string& path, const std::string& service) {
  Result<ConfigNode> document = ConfigNode::Load(path);
  if (!document.ok()) return std::move(document).status();
  if (Status status = CheckShapes(*document); !status.ok()) return status;
  ServerFile file;
  file.document_ = *document;

  for (const ConfigNode& type : (*document)["global"]["threadmodel"].children()) {
    for (const ConfigNode& node : type.children()) {
      const std::string_view name = node["instance_name"].text();
      file.instances_.push_back(
          {type.key(), name.empty() ? ThreadModelConfig().instance_name : std::string(name), node});
    }
  }
  if (file.instances_.empty()) file.instances_.push_back({"fiber", ThreadModelConfig().instance_name, {}});
  StableSort(file.instances_, [](const Instance& each) { return std::pair(each.type != "fiber", each.type); });

  std::vector<std::string> names;
  for (const ConfigNode& entry : (*document)["server"]["service"].children()) names.emplace_back(entry["name"].text());
  const auto found = service.empty() ? names.begin() : std::ranges::find(names, service);
  if (!service.empty() && found == names.end()) {
    return Invalid(fmt::format("--service: {} has no entry named {}; {}", path, Quote(service),
                               internal::Suggest(service, names)));
  }
  file.entry_ = (*document)["server"]["service"].item(found - names.begin());
  const Instance* const tuned = file.InstanceOf(file.entry_);
  if (tuned == nullptr) return file.entry_.Blame(Invalid("global.threadmodel has no instance of its name and type"));
  file.tuned_ = *tuned;
  return file;
}

const ServerFile::Instance* ServerFile::InstanceOf(const ConfigNode& entry) const {
  const std::string_view name = entry["threadmodel_instance_name"].text();
  const std::string type = Fold(entry["threadmodel_type"].text());
  const auto found = std::ranges::find_if(instances_, [&](const Instance& instance) {
    const Model model = ModelOf(instance.type, instance.node);
    return (name.empty() || instance.name == name) &&
           (type.empty() || type == instance.type || (type == "merge" && model == Model::kMerge) ||
            (type == "separate" && model == Model::kSeparate));
  });
  return found != instances_.end() ? &*found : nullptr;
}

std::string ServerFile::protocol() const {
  const std::string protocol = Fold(entry_["protocol"].text());
  return protocol.empty() || protocol == "auto" ? "trpc" : protocol;
}

bool ServerFile::has_tls() const {
  const Result<bool> enabled = entry_["ssl"]["enable"].As<bool>();
  return enabled.ok() && *enabled;
}

Model ServerFile::model() const { return ModelOf(tuned_.type, tuned_.node); }

YAML::Node ServerFile::ThreadModels(const Candidate& candidate) const {
  YAML::Node models;
  for (const Instance& instance : instances_) {
    if (instance.name == tuned_.name && !candidate.is_current()) {
      models[TypeOf(candidate.model)].push_back(InstanceFor(candidate, instance.name, instance.node));
    } else {
      YAML::Node copy = ToYaml(instance.node);
      if (copy.size() == 0) copy["instance_name"] = instance.name;
      models[instance.type].push_back(copy);
    }
  }
  return models;
}

std::string ServerFile::Block(const Candidate& candidate) const {
  YAML::Node block;
  block["global"]["threadmodel"] = ThreadModels(candidate);
  return YAML::Dump(block) + "\n";
}

std::vector<std::string> ServerFile::Caveats(const Candidate& candidate) const {
  std::vector<std::string> caveats;
  if (candidate.is_current()) return caveats;
  const YAML::Node replacement = InstanceFor(candidate, tuned_.name, tuned_.node);
  std::vector<std::string> dropped;
  for (const ConfigNode& key : tuned_.node.children()) {
    const bool replaced = key.key().ends_with("_thread_num") || key.key() == "concurrency_hint" ||
                          key.key() == "io_handle_type" || key.key() == "fiber_scheduling_name";
    if (!replaced && !replacement[key.key()]) dropped.push_back(key.key());
  }
  if (!dropped.empty()) caveats.push_back(fmt::format("It was measured without your {}.", internal::Join(dropped)));
  for (const char* side : {"server", "client"}) {
    for (const ConfigNode& entry : document_[side]["service"].children()) {
      const bool typed = entry["threadmodel_type"].present();
      // Which instance comes first depends on their types.
      const bool by_default =
          entry.path().starts_with("server") && instances_.size() > 1 && !entry["threadmodel_instance_name"].present();
      const Instance* const instance = InstanceOf(entry);
      if (instance == nullptr || !(typed || by_default)) continue;
      caveats.push_back(fmt::format("In {}, write threadmodel_instance_name: {}{}.", entry.path(), instance->name,
                                    typed ? " and remove threadmodel_type" : ""));
    }
  }
  if ((candidate.model == Model::kActor) != (model() == Model::kActor)) {
    caveats.emplace_back("By default a service's calls run one at a time on the actor model, and on no other.");
  }
  return caveats;
}

std::string ServerFile::ForTrial(const Candidate& candidate, uint16_t port,
                                 const std::function<uint16_t()>& reserve_port, const std::string& folder) const {
  YAML::Node root = ToYaml(document_);
  root["global"]["threadmodel"] = ThreadModels(candidate);
  const auto pin_instance = [this](const ConfigNode& original, YAML::Node entry) {
    const Instance* const instance = InstanceOf(original);
    if (instance == nullptr) return;
    entry["threadmodel_instance_name"] = instance->name;
    entry.remove("threadmodel_type");
  };

  YAML::Node server = root["server"];
  std::map<std::string, uint16_t> ports = {{AddressOf(entry_), port}};
  if (!entry_.present()) ListenOnLoopback(server["service"][0], port);
  for (size_t i = 0; const ConfigNode& original : document_["server"]["service"].children()) {
    const std::string address = AddressOf(original);
    if (!ports.contains(address)) ports[address] = reserve_port();
    const YAML::Node entry = server["service"][i++];
    ListenOnLoopback(entry, address.empty() && original.path() != entry_.path() ? 0 : ports[address]);
    pin_instance(original, entry);
  }
  for (const ConfigNode& key : document_["server"].children()) {
    if (key.key().starts_with("admin_")) server.remove(key.key());
  }
  server.remove("registry_name");
  server.remove("enable_self_register");

  for (size_t i = 0; const ConfigNode& original : document_["client"]["service"].children()) {
    if (original["threadmodel_type"].present()) pin_instance(original, root["client"]["service"][i]);
    ++i;
  }
  for (size_t i = 0; const ConfigNode& log : document_["plugins"]["log"]["default"].children()) {
    if (log["sinks"]["local_file"].present()) {
      root["plugins"]["log"]["default"][i]["sinks"]["local_file"]["filename"] = fmt::format("{}/{}.log", folder, i);
    }
    ++i;
  }
  return YAML::Dump(root) + "\n";
}

}  // namespace trpc::ctl
