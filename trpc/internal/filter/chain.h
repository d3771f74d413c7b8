#pragma once

#include <absl/container/inlined_vector.h>

#include <any>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "trpc/filter.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/log.h"

namespace trpc::internal {

// The filters of one entry, in order.
template <typename Call>
struct FilterChain {
  struct Link {
    std::string name;
    std::shared_ptr<Filter<Call>> filter;
  };

  std::string entry;
  Logger logger;
  std::vector<Link> links{};
  // How many at the start never wait.
  size_t immediate = 0;
};

// One call's way through a chain and back. The chain outlives it.
template <typename Call>
class FilterPass : public Pooled {
 public:
  FilterPass(const FilterChain<Call>& chain, Call call) : chain_(chain), call_(std::move(call)) {}

  // Whether every filter has let the call pass.
  bool entered() const { return states_.size() == chain_.links.size(); }
  // These go on from where the last stopped. After an error only Leave may follow.
  Status EnterImmediate() { return EnterUpTo(chain_.immediate); }
  Status Enter() { return EnterUpTo(chain_.links.size()); }
  // Tells the filters that let the call pass. Returns `outcome`, unless one of them throws.
  Status Leave(Status outcome);

 private:
  Status EnterUpTo(size_t end);
  // From a catch block.
  Status Threw(const std::string& name) const;

  const FilterChain<Call>& chain_;
  Call call_;
  absl::InlinedVector<std::any, 4> states_;  // Of each filter that has yet to see the outcome.
};

extern template class FilterPass<IncomingCall>;
extern template class FilterPass<OutgoingCall>;

}  // namespace trpc::internal
