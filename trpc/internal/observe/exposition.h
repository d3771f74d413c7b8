#pragma once

#include <array>
#include <string>
#include <string_view>

namespace trpc::internal {

class Observer;

// The labels of the framework's own series.
inline constexpr std::array<std::string_view, 6> kOwnLabels = {"service", "protocol", "method",
                                                               "code",    "cause",    "outcome"};

// Every metric, in Prometheus's text format.
std::string Expose(const Observer& observer);

}  // namespace trpc::internal
