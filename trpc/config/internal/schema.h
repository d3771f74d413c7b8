#pragma once

// Every key of the framework's own, section by section.

#include <functional>
#include <set>
#include <string>

#include "trpc/config/config.h"
#include "trpc/config/keys.h"

namespace trpc::internal {

// The top level of a file. Reads `config.plugins`.
void DeclareConfig(Keys& keys, Config& config);

void DeclareThreadModels(Keys& keys, Config& config);
void DeclareClient(Keys& keys, ClientConfig& client, const Config& config);
void DeclareLogs(Keys& keys, Config& config);

// The keys by which a service or a client picks one of `config.thread_models`.
void DeclareThreadModelChoice(Keys& keys, std::string& instance_name, const Config& config, std::string automatic);

// Adds `name` to those of the earlier entries of a list, or says that it is among them.
using Names = std::set<std::string, std::less<>>;
Status ClaimName(const std::string& name, Names& taken);
// The same for a thread model instance, which must have a name.
Status ClaimInstanceName(const std::string& name, Names& taken);

void AddBuiltInThreadModels(Plugins& plugins);

}  // namespace trpc::internal
