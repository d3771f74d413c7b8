#pragma once

// One poller's choice among endpoints. It reads no clock and takes no lock.

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "trpc/config/config.h"
#include "trpc/internal/client/health.h"

namespace trpc::internal {

// The same in every process, so that all clients agree on where a key belongs. Never 0.
uint64_t StableHash(std::string_view bytes);

// What a balancer knows of an endpoint.
struct Candidate {
  // The hash of its address.
  uint64_t id = 0;
  uint32_t weight = 1;
  uint32_t in_flight = 0;
  // Turns that it has lost in a row, and how many it may lose before it keeps one all the same.
  uint32_t passed_over = 0;
  uint32_t most_passed_over = 1;
  Health health{};
};

class Balancer {
 public:
  Balancer(LoadBalance policy, uint64_t seed) : policy_(policy), random_(seed), turn_(seed) {}

  // They must stay where they are until the next Reset.
  void Reset(std::vector<Candidate*> candidates);
  std::span<Candidate* const> candidates() const { return all_; }
  size_t healthy_count() const { return healthy_.size(); }

  // For a call's first attempt. `key` is the hash of its routing key, or 0. Needs a candidate.
  Candidate& Pick(uint64_t key, TimePoint now);
  // Of the candidates with the lowest rank, the key's favourite, or any by weight. Null if all are kExcluded.
  static constexpr int kExcluded = INT32_MAX;
  Candidate* PickByRank(uint64_t key, absl::FunctionRef<int(const Candidate&)> rank);

  void Record(Candidate& candidate, Outcome outcome, TimePoint started, TimePoint now);

 private:
  // How many must be healthy before one may be ejected for its faults: a third.
  size_t floor() const { return (all_.size() + 2) / 3; }
  void SortByHealth();
  Candidate* NextProbe(TimePoint now);
  Candidate& BetterOfTwo();
  // The index in `healthy_` of the one that covers this point of the summed weights.
  size_t At(uint64_t point) const;
  uint64_t Random();

  const LoadBalance policy_;
  uint64_t random_;
  uint64_t turn_;
  std::vector<Candidate*> all_;
  bool equal_weights_ = true;
  std::vector<Candidate*> healthy_;
  std::vector<uint64_t> weight_ends_;  // Running sums over `healthy_`.
  uint64_t stride_ = 1;
  TimePoint next_probe_ = kNever;  // No later than the first that is due.
};

}  // namespace trpc::internal
