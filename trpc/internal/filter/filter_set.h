#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "trpc/config/config.h"
#include "trpc/internal/filter/chain.h"

namespace trpc::internal {

// Makes an App's filters, each once, and gives each entry its chain. Thread-safe.
class FilterSet {
 public:
  template <typename Call>
  using Chain = std::shared_ptr<const FilterChain<Call>>;

  // The config is valid, and outlives this.
  FilterSet(const Config& config, Logger logger) : config_(config), logger_(std::move(logger)) {}

  // Makes the filters of every entry in the config, so that none can fail later.
  Status MakeAll();
  // Null if the entry has no filters.
  Result<Chain<IncomingCall>> ChainFor(const ServiceConfig& entry);
  Result<Chain<OutgoingCall>> ChainFor(const ClientConfig& entry);

 private:
  template <typename Call>
  using Made = std::map<std::shared_ptr<FilterFactory>, std::shared_ptr<Filter<Call>>>;
  template <typename Call>
  using Make = Result<std::shared_ptr<Filter<Call>>> (FilterFactory::*)(const Config&) const;

  template <typename Call, typename Entry>
  Result<Chain<Call>> Assemble(const Entry& entry, std::vector<std::string> names, Make<Call> make, Made<Call>& made);
  const std::shared_ptr<FilterFactory>& FactoryFor(const std::string& name, const FilterSettings& own);

  const Config& config_;
  const Logger logger_;
  std::mutex mutex_;
  FilterSettings shared_ = config_.filter_settings;
  Made<IncomingCall> server_filters_;
  Made<OutgoingCall> client_filters_;
};

}  // namespace trpc::internal
