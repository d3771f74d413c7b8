#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "test/support/every_model.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test {

// For a wait that should succeed, and for one that should time out.
inline constexpr std::chrono::seconds kLong(60);
inline constexpr std::chrono::milliseconds kShort(2);

// One party's seeded choices.
class Dice {
 public:
  explicit Dice(size_t seed) : random_(seed + 1) {}

  bool OneIn(unsigned count) { return random_() % count == 0; }
  // About as long as a wake takes, so that the two race.
  Duration Timeout() { return std::chrono::microseconds(random_() % 60); }
  void Dawdle() {
    if (OneIn(3)) Yield();
    if (OneIn(8)) SleepFor(Timeout());
  }

 private:
  std::minstd_rand random_;
};

class PartiesTest : public EveryModel {
 protected:
  using Party = std::function<void()>;

  // Runs `party(0)` to `party(count - 1)` at once, to their end. Every fourth is a plain thread, and the rest are tasks
  // on two workers.
  static void RunMixed(size_t count, const std::function<void(size_t)>& party) {
    const std::unique_ptr<Runtime> runtime = StartRuntime(2);
    std::vector<std::jthread> threads;
    for (size_t i = 0; i < count; ++i) {
      if (i % 4 == 3) {
        threads.emplace_back(party, i);
      } else {
        PostTo(runtime->thread(i % 2), [&party, i] { party(i); });
      }
    }
  }

  // Runs the parties to their end on one worker, starting each when the one before has ended or is waiting. A wait that
  // kept the thread would hang.
  static void RunInTurn(const std::vector<Party>& parties) {
    const std::unique_ptr<Runtime> runtime = StartRuntime(1);
    for (const Party& party : parties) {
      internal::Waiter started;
      PostTo(*runtime, [&party, &started] {
        started.Wake();
        party();
      });
      started.Park();
    }
  }

  // Many times over, `wait` is called on a new object while another thread calls `signal`, and the object is freed the
  // moment the wait returns. The sanitizers report a signaller that touches it later.
  template <typename Make, typename Signal, typename Wait>
  static void DestroyAfterEachWait(Make make, Signal signal, Wait wait) {
    const std::unique_ptr<Runtime> runtime = StartRuntime(2);
    const auto rounds = [&] {
      for (int round = 0; round < 200; ++round) {
        const auto object = make();
        PostTo(runtime->thread(1), [signal, &target = *object] { signal(target); });
        wait(*object);
      }
    };
    rounds();
    RunOn(runtime->thread(0), rounds);
  }
};

}  // namespace trpc::test
