#include "trpc/internal/filter/chain.h"

#include <string_view>

#include "trpc/internal/exception_text.h"

namespace trpc::internal {
namespace {

std::string_view MethodOf(const IncomingCall& call) { return call.context.method(); }
std::string_view MethodOf(const OutgoingCall& call) { return call.method; }

// A server's caller sees no context, which may name internal addresses. Whether to try again is the filter's to say.
Status Rejection(const IncomingCall& /*call*/, Status status) {
  return status.not_run() ? std::move(status).Relayed().WithNotRun() : std::move(status).Relayed();
}
Status Rejection(const OutgoingCall& /*call*/, Status status) { return std::move(status).WithNotRun(); }

}  // namespace

template <typename Call>
Status FilterPass<Call>::EnterUpTo(size_t end) {
  while (states_.size() < end) {
    const auto& [name, filter] = chain_.links[states_.size()];
    Status status;
    try {
      status = filter->OnRequest(call_);
    } catch (...) {
      status = Threw(name);
    }
    if (!status.ok()) return Rejection(call_, std::move(status));
    states_.push_back(std::exchange(call_.state, {}));
  }
  return {};
}

template <typename Call>
Status FilterPass<Call>::Leave(Status outcome) {
  for (; !states_.empty(); states_.pop_back()) {
    const auto& [name, filter] = chain_.links[states_.size() - 1];
    call_.state = std::move(states_.back());
    try {
      filter->OnOutcome(call_, outcome);
    } catch (...) {
      outcome = Threw(name);
    }
  }
  call_.state.reset();
  return outcome;
}

template <typename Call>
Status FilterPass<Call>::Threw(const std::string& name) const {
  chain_.logger.Error("the filter {} threw on {}: {}", name, MethodOf(call_), CaughtExceptionText());
  return {StatusCode::kInternal, "a filter threw an exception"};
}

template class FilterPass<IncomingCall>;
template class FilterPass<OutgoingCall>;

}  // namespace trpc::internal
