#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "trpc/config/keys.h"
#include "trpc/filter.h"
#include "trpc/plugins.h"

namespace filters {

// Lets in only the calls whose "tenant" metadata is on a list.
class TenantFilter final : public trpc::ServerFilter {
 public:
  explicit TenantFilter(std::vector<std::string> allowed) : allowed_(std::move(allowed)) {}

  trpc::Status OnRequest(trpc::IncomingCall& call) override {
    if (std::ranges::count(allowed_, call.metadata.Find("tenant").value_or("")) > 0) return {};
    return {trpc::StatusCode::kPermissionDenied, "unknown tenant"};
  }
  bool never_waits() const override { return true; }

 private:
  const std::vector<std::string> allowed_;
};

class TenantFactory final : public trpc::FilterFactory {
 public:
  void Declare(trpc::Keys& keys) override { keys.Add("allowed", allowed_, "The tenants that may call."); }
  trpc::Result<std::shared_ptr<trpc::ServerFilter>> MakeServerFilter(const trpc::Config& /*config*/) const override {
    return std::make_shared<TenantFilter>(allowed_);
  }

 private:
  std::vector<std::string> allowed_;
};

inline trpc::Plugins Plugins() { return trpc::Plugins().AddFilter<TenantFactory>("tenants"); }

}  // namespace filters
