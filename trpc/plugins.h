#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trpc/runtime/thread_model.h"

namespace trpc {

template <typename Call>
class Filter;
class FilterFactory;
struct IncomingCall;
class Keys;
struct OutgoingCall;
class Protocol;
class Registry;
class Resolver;

// Turns one entry of `global.threadmodel.<name>` into a thread model. Each entry gets a factory of its own.
class ThreadModelFactory {
 public:
  virtual ~ThreadModelFactory() = default;
  // Binds the entry's keys, other than `instance_name`, to members of this object. See trpc/config/keys.h.
  virtual void Declare(Keys& keys) = 0;
  // Called once those members hold what the entry says.
  virtual std::shared_ptr<const ThreadModel> Make() const = 0;
};

// What the names in a config stand for. Adding a name that is taken replaces it.
class Plugins {
 public:
  // Has the protocols that docs/protocols.md lists, and the thread models "fiber", "default" and "actor".
  // Has the filters "bearer_token", "concurrency_limiter" and "flow_control".
  // Has the resolvers "direct", "domain" and "etcd", and the registry "etcd".
  Plugins();

  // For `protocol: <name>`.
  Plugins& AddProtocol(std::string name, std::shared_ptr<const Protocol> protocol);
  // For `global.threadmodel.<name>`. Each factory is constructed from copies of `args`.
  template <std::derived_from<ThreadModelFactory> Factory, typename... Args>
  Plugins& AddThreadModel(std::string name, Args... args) {
    thread_models_[std::move(name)] = [args...] { return std::make_unique<Factory>(args...); };
    return *this;
  }

  // For `filter: [<name>]`, with keys of its own. See trpc/filter.h.
  template <std::derived_from<FilterFactory> Factory, typename... Args>
  Plugins& AddFilter(std::string name, Args... args) {
    filters_[std::move(name)] = [... args = std::move(args)] { return std::make_shared<Factory>(args...); };
    return *this;
  }
  // The same for a filter without keys, of servers, of clients or of both.
  Plugins& AddFilter(std::string name, std::shared_ptr<Filter<IncomingCall>> server,
                     std::shared_ptr<Filter<OutgoingCall>> client = nullptr);
  Plugins& AddFilter(std::string name, std::shared_ptr<Filter<OutgoingCall>> client);

  // For `selector_name: <name>`. See trpc/naming/resolver.h.
  Plugins& AddResolver(std::string name, std::shared_ptr<const Resolver> resolver);
  // For `registry_name: <name>`. See trpc/naming/registry.h.
  Plugins& AddRegistry(std::string name, std::shared_ptr<const Registry> registry);

  // These return null for an unknown name. A protocol's, resolver's or registry's may be in any letter case.
  std::shared_ptr<const Protocol> FindProtocol(std::string_view name) const;
  std::shared_ptr<const Resolver> FindResolver(std::string_view name) const;
  std::shared_ptr<const Registry> FindRegistry(std::string_view name) const;
  std::unique_ptr<ThreadModelFactory> NewThreadModelFactory(std::string_view name) const;
  std::shared_ptr<FilterFactory> NewFilterFactory(std::string_view name) const;

  std::vector<std::string> protocol_names() const;
  std::vector<std::string> thread_model_names() const;
  std::vector<std::string> filter_names() const;
  std::vector<std::string> resolver_names() const;
  std::vector<std::string> registry_names() const;

 private:
  std::map<std::string, std::shared_ptr<const Protocol>, std::less<>> protocols_;
  std::map<std::string, std::function<std::unique_ptr<ThreadModelFactory>()>, std::less<>> thread_models_;
  std::map<std::string, std::function<std::shared_ptr<FilterFactory>()>, std::less<>> filters_;
  std::map<std::string, std::shared_ptr<const Resolver>, std::less<>> resolvers_;
  std::map<std::string, std::shared_ptr<const Registry>, std::less<>> registries_;
};

}  // namespace trpc
