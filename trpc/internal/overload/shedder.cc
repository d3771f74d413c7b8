#include "trpc/internal/overload/shedder.h"

#include <bit>

namespace trpc::internal {
namespace {

using namespace std::chrono_literals;

constexpr Duration kResolution = 1ms;
// A longer time without a loss ends a run, and one without a refusal ends the overload. Slow handlers stretch both.
// Where callers are patient enough, a gap spans the pauses of a process that is throttled by a CPU quota.
Duration LongestGap(Duration patience) { return std::clamp<Duration>(patience / 4, 25ms, 150ms); }
constexpr Duration kLongestCalm = 100ms;
constexpr int kHandlersInAGap = 4;
// What a run must reach. Less than this is a hiccup, or the tail of a burst.
constexpr uint32_t kLeastLosses = 4;
constexpr Duration kLongestProof = 100ms;

}  // namespace

Shedder::Evidence& Shedder::EvidenceFor(Duration patience) {
  const auto power = static_cast<size_t>(std::bit_width(static_cast<uint64_t>(patience / kResolution)));
  return evidence_[std::min(power, evidence_.size() - 1)];
}

bool Shedder::Refuses(TimePoint arrival, Duration patience, TimePoint now) {
  Evidence& evidence = EvidenceFor(patience);
  const Duration waited = now - arrival;
  const Duration spare = patience - cost();
  const Duration stretch = kHandlersInAGap * cost();
  const TimePoint last_refusal = evidence.last_refusal;
  if (now < evidence.lapses_at.load() && now - last_refusal < kLongestCalm + stretch) {
    if (waited <= std::min(spare / 2, kLongestQueue)) return false;
    if (now - last_refusal >= kResolution) evidence.last_refusal = now;
    return true;
  }
  // Once calls are being lost, the estimate is trusted to tell which other ones would be.
  if (waited <= spare || now - evidence.last_loss.load() >= LongestGap(patience) + stretch) return false;
  NoteLoss(patience, now);
  return true;
}

void Shedder::NoteLoss(Duration patience, TimePoint now) {
  Evidence& evidence = EvidenceFor(patience);
  TimePoint last_loss = evidence.last_loss;
  if (now - last_loss < kResolution || !evidence.last_loss.compare_exchange_strong(last_loss, now)) return;
  if (now - last_loss >= LongestGap(patience) + kHandlersInAGap * cost()) {
    evidence.first_loss = now;
    evidence.losses = 0;
  }
  if (++evidence.losses < kLeastLosses || now - evidence.first_loss.load() < std::min(patience / 8, kLongestProof)) {
    return;
  }
  evidence.last_refusal = now;
  const TimePoint lapsed_at = evidence.lapses_at;
  if (now < lapsed_at) return;
  // Finding the evidence again wastes some work, so an overload that proves real is doubted less and less often.
  const Duration shortest = std::max<Duration>(10 * std::min<Duration>(patience, 1min), 1s);
  const Duration term = evidence.term;
  evidence.term = now - lapsed_at < term ? std::min(2 * term, 16 * shortest) : shortest;
  evidence.lapses_at = now + evidence.term.load();
}

void Shedder::NoteCost(Duration cost) {
  // It falls at once and rises slowly, so that a method's slow calls do not get its quick ones refused.
  constexpr Duration kNegligible = 50us;
  const Duration known = this->cost();
  if (std::chrono::abs(cost - known) < kNegligible) return;
  cost_.store(std::min(cost, known + (cost - known) / 4), std::memory_order_relaxed);
}

}  // namespace trpc::internal
