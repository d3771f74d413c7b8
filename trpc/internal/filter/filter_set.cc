#include "trpc/internal/filter/filter_set.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "trpc/config/internal/messages.h"

namespace trpc::internal {

Status FilterSet::MakeAll() {
  if (config_.server.services.empty()) {
    // The entry that services then share is not in the file, but its filters are.
    const ServiceConfig implied{.origin = config_.document["server"]["filter"].origin()};
    if (auto chain = ChainFor(implied); !chain.ok()) return std::move(chain).status();
  }
  for (const ServiceConfig& entry : config_.server.services) {
    if (auto chain = ChainFor(entry); !chain.ok()) return std::move(chain).status();
  }
  for (const ClientConfig& entry : config_.clients) {
    if (auto chain = ChainFor(entry); !chain.ok()) return std::move(chain).status();
  }
  return {};
}

Result<FilterSet::Chain<IncomingCall>> FilterSet::ChainFor(const ServiceConfig& entry) {
  return Assemble(entry, config_.server.filters, &FilterFactory::MakeServerFilter, server_filters_);
}

Result<FilterSet::Chain<OutgoingCall>> FilterSet::ChainFor(const ClientConfig& entry) {
  return Assemble(entry, config_.client_filters, &FilterFactory::MakeClientFilter, client_filters_);
}

template <typename Call, typename Entry>
Result<FilterSet::Chain<Call>> FilterSet::Assemble(const Entry& entry, std::vector<std::string> names, Make<Call> make,
                                                   Made<Call>& made) {
  using Link = FilterChain<Call>::Link;
  names.insert(names.end(), entry.filters.begin(), entry.filters.end());
  const std::vector<std::string> known = config_.plugins.filter_names();
  FilterChain<Call> chain{.entry = entry.name, .logger = logger_};
  const std::lock_guard lock(mutex_);
  for (const std::string& written : names) {
    const std::string& name = *std::ranges::find(known, Fold(written), Fold);
    if (std::ranges::count(chain.links, name, &Link::name) > 0) continue;
    const std::shared_ptr<FilterFactory>& factory = FactoryFor(name, entry.filter_settings);
    if (!made.contains(factory)) {
      Result<std::shared_ptr<Filter<Call>>> filter = (*factory.*make)(config_);
      if (!filter.ok()) {
        return At(entry.origin, std::move(filter).status().WithContext(fmt::format("the filter {}", Quote(name))));
      }
      made[factory] = *std::move(filter);
    }
    const std::shared_ptr<Filter<Call>>& filter = made[factory];
    if (filter == nullptr) continue;
    if (chain.immediate == chain.links.size() && filter->never_waits()) ++chain.immediate;
    chain.links.push_back({name, filter});
  }
  return chain.links.empty() ? nullptr : std::make_shared<const FilterChain<Call>>(std::move(chain));
}

const std::shared_ptr<FilterFactory>& FilterSet::FactoryFor(const std::string& name, const FilterSettings& own) {
  if (const auto found = own.find(name); found != own.end()) return found->second;
  std::shared_ptr<FilterFactory>& factory = shared_[name];
  if (factory == nullptr) factory = config_.plugins.NewFilterFactory(name);
  return factory;
}

}  // namespace trpc::internal
