#include "trpc/config/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/reader.h"
#include "trpc/config/internal/schema.h"

namespace trpc {
namespace {

Status CheckSharedAddresses(const std::vector<ServiceConfig>& services) {
  for (auto entry = services.begin(); entry != services.end(); ++entry) {
    const auto first =
        std::find_if(services.begin(), entry, [&](const auto& other) { return other.SharesAddress(*entry); });
    ServiceConfig renamed = *entry;
    renamed.name = first->name;
    renamed.origin = first->origin;
    renamed.filters = first->filters;
    renamed.filter_settings = first->filter_settings;
    if (renamed == *first) continue;
    return internal::At(entry->origin.empty() ? "server.service" : entry->origin,
                        internal::Invalid(fmt::format(
                            "{} has the address of {}, so they share connections and must agree in every other key "
                            "but their filters",
                            internal::Quote(entry->name), internal::Quote(first->name))));
  }
  return {};
}

Result<Config> ReadDocument(Result<ConfigNode> document, Plugins plugins) {
  if (!document.ok()) return std::move(document).status();
  Config config{.plugins = std::move(plugins), .document = *std::move(document)};
  Result<internal::UnreadKeys> unread =
      internal::ReadKeys(config.document, [&config](Keys& keys) { internal::DeclareConfig(keys, config); });
  if (!unread.ok()) return std::move(unread).status();
  if (Status status = CheckSharedAddresses(config.server.services); !status.ok()) return status;
  config.unchecked_keys = std::move(unread->left_to_application);
  config.ineffective_keys = std::move(unread->ignored);
  return config;
}

}  // namespace

Result<Config> LoadConfig(const std::string& path, Plugins plugins) {
  return ReadDocument(ConfigNode::Load(path), std::move(plugins));
}

Result<Config> ParseConfig(std::string_view text, std::string_view name, Plugins plugins) {
  return ReadDocument(ConfigNode::Parse(text, name), std::move(plugins));
}

Status Validate(const Config& config) {
  // Keys are bound to fields that they may write, so they get a copy. Its thread models are checked here, as they need
  // not have come from keys, and their factories, like those of filters, are shared with the original.
  Config copy = config;
  copy.filter_settings.clear();
  for (ServiceConfig& entry : copy.server.services) entry.filter_settings.clear();
  for (ClientConfig& entry : copy.clients) entry.filter_settings.clear();
  internal::Names names;
  for (size_t i = 0; i < copy.thread_models.size(); ++i) {
    ThreadModelConfig& instance = copy.thread_models[i];
    instance.type.clear();
    Status status =
        instance.model ? internal::ClaimInstanceName(instance.instance_name, names) : internal::Invalid("has no model");
    if (!status.ok()) return ConfigNode()["thread_models"].item(i).Blame(std::move(status));
  }
  if (Status status = CheckSharedAddresses(config.server.services); !status.ok()) return status;
  return internal::CheckKeys(ConfigNode(), [&copy](Keys& keys) { internal::DeclareConfig(keys, copy); });
}

Status Validate(const ClientConfig& client, const Config& config) {
  ClientConfig copy = client;
  copy.filter_settings.clear();
  return internal::CheckKeys(ConfigNode()["client"], [&](Keys& keys) { internal::DeclareClient(keys, copy, config); });
}

}  // namespace trpc
