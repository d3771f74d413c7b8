#include "trpc/internal/client/balancer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace trpc::internal {
namespace {

// The second of two choices wins only by this much, so that noise does not decide and weights do.
constexpr double kClearlyBetter = 1.5;
// A candidate that loses keeps a turn now and then, or nobody would see it recover: soon at first, since one slow call
// such as its first proves little, and at last one in this many. That is under 1% of the calls, and leaves p99 alone.
constexpr uint32_t kMostLosses = 64;

// SplitMix64's finalizer.
uint64_t Mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Roughly how long a new call would take to succeed. `unit` is the weight for which a call counts as one.
double Cost(const Candidate& candidate, double unit, bool by_latency) {
  const double load = 1 + (candidate.in_flight * unit / candidate.weight);
  const double success = candidate.health.success_rate();
  return load * (by_latency ? candidate.health.latency() : 1) / (success * success);
}

}  // namespace

// FNV-1a.
uint64_t StableHash(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return Mix(hash) | 1;
}

void Balancer::Reset(std::vector<Candidate*> candidates) {
  all_ = std::move(candidates);
  equal_weights_ = std::ranges::all_of(all_, [this](const Candidate* one) { return one->weight == all_[0]->weight; });
  SortByHealth();
}

Candidate& Balancer::Pick(uint64_t key, TimePoint now) {
  if (key != 0 || healthy_.empty()) {
    Candidate& home = *PickByRank(
        key, [now](const Candidate& one) { return one.health.healthy() || one.health.probe_at() <= now ? 0 : 1; });
    if (!home.health.healthy() && home.health.probe_at() <= now) home.health.StartProbe(now);
    return home;
  }
  if (Candidate* probed = next_probe_ <= now ? NextProbe(now) : nullptr) return *probed;
  if (healthy_.size() == 1) return *healthy_.front();
  if (policy_ == LoadBalance::kRoundRobin) return *healthy_[turn_++ % healthy_.size()];
  if (policy_ != LoadBalance::kWeightedRoundRobin) return BetterOfTwo();
  turn_ = (turn_ + stride_) % weight_ends_.back();
  return *healthy_[At(turn_)];
}

// Rendezvous hashing: each candidate draws a lot for the key. So a key moves only when its own endpoint goes or a new
// one wins it, and the keys of an endpoint that goes are spread over all the rest.
Candidate* Balancer::PickByRank(uint64_t key, absl::FunctionRef<int(const Candidate&)> rank) {
  if (key == 0) key = Random();
  Candidate* best = nullptr;
  int best_rank = kExcluded;
  double best_score = 0;
  for (Candidate* candidate : all_) {
    const int own_rank = rank(*candidate);
    if (own_rank == kExcluded || own_rank > best_rank) continue;
    const double lot = (static_cast<double>(Mix(key ^ Mix(candidate->id)) >> 12) + 0.5) * 0x1p-52;
    const double score = equal_weights_ ? lot : candidate->weight / -std::log(lot);
    if (own_rank == best_rank && score <= best_score) continue;
    best = candidate;
    best_rank = own_rank;
    best_score = score;
  }
  return best;
}

void Balancer::Record(Candidate& candidate, Outcome outcome, TimePoint started, TimePoint now) {
  Health& health = candidate.health;
  const BackendHealth before = health.state();
  health.Record(outcome, started, now, /*may_eject=*/healthy_.size() > floor());
  if (health.state() != before) SortByHealth();
  if (!health.healthy()) next_probe_ = std::min(next_probe_, health.probe_at());
}

void Balancer::SortByHealth() {
  size_t count = std::ranges::count_if(all_, [](const Candidate* one) { return one->health.healthy(); });
  healthy_.clear();
  weight_ends_.clear();
  next_probe_ = kNever;
  uint64_t total = 0;
  for (Candidate* candidate : all_) {
    if (count < floor() && candidate->health.state() == BackendHealth::kFailing) {
      candidate->health.Reinstate();
      ++count;
    }
    if (candidate->health.healthy()) {
      healthy_.push_back(candidate);
      weight_ends_.push_back(total += candidate->weight);
    } else {
      next_probe_ = std::min(next_probe_, candidate->health.probe_at());
    }
  }
  if (total == 0) return;
  // A stride with no factor in common with the total visits every point once a round, which makes the shares exact. One
  // near the golden ratio also spreads each endpoint's turns over the round.
  stride_ = static_cast<uint64_t>(std::ceil(static_cast<double>(total) * 0.382));
  while (std::gcd(stride_, total) != 1) ++stride_;
}

Candidate* Balancer::NextProbe(TimePoint now) {
  Candidate* due = nullptr;
  next_probe_ = kNever;
  for (Candidate* candidate : all_) {
    if (candidate->health.healthy()) continue;
    if (due == nullptr && candidate->health.probe_at() <= now) {
      due = candidate;
      due->health.StartProbe(now);
    }
    next_probe_ = std::min(next_probe_, candidate->health.probe_at());
  }
  return due;
}

Candidate& Balancer::BetterOfTwo() {
  const uint64_t total = weight_ends_.back();
  const size_t index = At(Random() % total);
  Candidate* winner = healthy_[index];
  // The second is drawn from the points that the first does not cover.
  uint64_t point = Random() % (total - winner->weight);
  if (point >= weight_ends_[index] - winner->weight) point += winner->weight;
  Candidate* loser = healthy_[At(point)];

  const double unit = std::min(winner->weight, loser->weight);
  const bool by_latency = winner->health.latency() != 0 && loser->health.latency() != 0;
  if (Cost(*loser, unit, by_latency) * kClearlyBetter < Cost(*winner, unit, by_latency)) {
    // Only the loss of its own turn counts, or a small weight would be made up for.
    if (++winner->passed_over <= winner->most_passed_over || winner->in_flight > 0) {
      std::swap(winner, loser);
    } else {
      winner->health.MarkStale();
      winner->most_passed_over = std::min(2 * winner->most_passed_over, kMostLosses);
    }
  } else if (winner->in_flight == 0 && loser->in_flight == 0) {
    winner->most_passed_over = 1;
  }
  winner->passed_over = 0;
  return *winner;
}

size_t Balancer::At(uint64_t point) const {
  return std::ranges::upper_bound(weight_ends_, point) - weight_ends_.begin();
}

uint64_t Balancer::Random() { return Mix(random_ += 0x9e3779b97f4a7c15); }

}  // namespace trpc::internal
