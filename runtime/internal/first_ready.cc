#include "trpc/runtime/internal/first_ready.h"

#include <atomic>
#include <utility>
#include <vector>

#include "trpc/runtime/internal/pool.h"

namespace trpc::internal {
namespace {

// Each entrant leaves once, when it is notified or withdrawn. The race must outlive them all, since a loser's producer
// may be about to notify it when the winner is known.
struct Race {
  void Leave() {
    if (entrants.fetch_sub(1, std::memory_order_acq_rel) == 1) empty.SetValue();
  }

  std::atomic<size_t> entrants = 0;
  std::atomic<bool> decided = false;
  Promise<size_t> winner;
  Promise<> empty;
};

class Entrant final : public FutureListener {
 public:
  Entrant(Race& race, size_t index) : race_(&race), index_(index) {}

  void Notify() noexcept override {
    const bool won = !race_->decided.exchange(true, std::memory_order_relaxed);
    // Leaving first spares the judge a second wait. The winner is safe: the race cannot end before it has spoken.
    race_->Leave();
    if (won) race_->winner.SetValue(index_);
  }

 private:
  Race* race_;
  size_t index_;
};

}  // namespace

Future<size_t> FirstReady(std::span<FutureStateBase* const> states) {
  Race race;
  race.entrants = states.size();
  std::vector<Entrant, PoolAllocator<Entrant>> entrants;
  entrants.reserve(states.size());
  for (FutureStateBase* state : states) {
    Entrant& entrant = entrants.emplace_back(race, entrants.size());
    if (!state->Listen(entrant)) entrant.Notify();
  }

  const size_t winner = co_await race.winner.GetFuture();
  for (size_t i = 0; i < states.size(); ++i) {
    if (states[i]->Unlisten(entrants[i])) race.Leave();
  }
  co_await race.empty.GetFuture();
  co_return winner;
}

}  // namespace trpc::internal
