// Actor messages a second, in the workloads by which Skynet is usually measured; the collecting scheduler beside a
// plain hot queue; and ordered dispatch.

#include <benchmark/benchmark.h>

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "trpc/runtime/actor/actor_system.h"
#include "trpc/runtime/actor/internal/mailbox.h"
#include "trpc/runtime/actor/internal/scheduler.h"
#include "trpc/runtime/actor/keyed_queue.h"
#include "trpc/runtime/models/actor.h"
#include "trpc/runtime/runtime.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/latch.h"

namespace trpc {
namespace {

// Per iteration, which makes starting and ending one negligible.
constexpr int64_t kMessages = 2'000'000;

std::unique_ptr<Runtime> StartWorkers(const benchmark::State& state) {
  return *Runtime::Start(ActorModel({.io_thread_num = 1, .handle_thread_num = static_cast<size_t>(state.range(0))}));
}

// The rate is by the wall clock, and the CPU column is that of all threads.
void OnOneAndTwoWorkers(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("workers")->Arg(1)->Arg(2)->UseRealTime()->MeasureProcessCPUTime()->Unit(benchmark::kMillisecond);
}

class Relay final : public Actor {
 public:
  void Link(ActorRef<Relay> next) { next_ = std::move(next); }
  void Pass(int64_t hops, Latch* done) {
    if (hops == 1) {
      done->count_down();
      return;
    }
    std::ignore = next_.Send(&Relay::Pass, hops - 1, done);
  }

 private:
  ActorRef<Relay> next_;
};

void ActorRing(benchmark::State& state, size_t size, int tokens) {
  const std::unique_ptr<Runtime> runtime = StartWorkers(state);
  ActorSystem system(*runtime);
  std::vector<ActorRef<Relay>> ring(size);
  for (ActorRef<Relay>& relay : ring) relay = system.Spawn<Relay>();
  for (size_t i = 0; i < size; ++i) std::ignore = ring[i].Call(&Relay::Link, ring[(i + 1) % size]).Get();
  for ([[maybe_unused]] auto _ : state) {
    Latch done(tokens);
    for (int i = 0; i < tokens; ++i)
      std::ignore = ring[i * size / tokens].Send(&Relay::Pass, kMessages / tokens, &done);
    done.wait();
  }
  state.SetItemsProcessed(state.iterations() * kMessages);
}
BENCHMARK_CAPTURE(ActorRing, ping_pong, 2, 1)->Apply(OnOneAndTwoWorkers);
BENCHMARK_CAPTURE(ActorRing, 1000_actors_1_token, 1000, 1)->Apply(OnOneAndTwoWorkers);
BENCHMARK_CAPTURE(ActorRing, 1000_actors_100_tokens, 1000, 100)->Apply(OnOneAndTwoWorkers);

constexpr int kSources = 100;
constexpr int kBurst = 100;

class Source;

class Sink final : public Actor {
 public:
  void Take(int64_t payload, const Source* acknowledge);

 private:
  int64_t sum_ = 0;
};

// Sends a burst, of which the last message is acknowledged, and then the next burst.
class Source final : public Actor {
 public:
  explicit Source(ActorRef<Sink> sink) : sink_(std::move(sink)) {}

  void Begin(int64_t bursts, Latch* done) {
    self_ = Self(this);
    bursts_ = bursts;
    done_ = done;
    Burst();
  }
  void Acknowledge() const { std::ignore = self_.Send(&Source::Burst); }

 private:
  void Burst() {
    if (bursts_-- == 0) {
      done_->count_down();
      return;
    }
    for (int i = 1; i <= kBurst; ++i) std::ignore = sink_.Send(&Sink::Take, int64_t{i}, i == kBurst ? this : nullptr);
  }

  const ActorRef<Sink> sink_;
  ActorRef<Source> self_;
  int64_t bursts_ = 0;
  Latch* done_ = nullptr;
};

void Sink::Take(int64_t payload, const Source* acknowledge) {
  sum_ += payload;
  if (acknowledge != nullptr) acknowledge->Acknowledge();
}

void ActorManyToOne(benchmark::State& state) {
  const std::unique_ptr<Runtime> runtime = StartWorkers(state);
  ActorSystem system(*runtime);
  const ActorRef<Sink> sink = system.Spawn<Sink>();
  std::vector<ActorRef<Source>> sources(kSources);
  for (ActorRef<Source>& source : sources) source = system.Spawn<Source>(sink);
  for ([[maybe_unused]] auto _ : state) {
    Latch done(kSources);
    for (const auto& source : sources) std::ignore = source.Send(&Source::Begin, kMessages / kSources / kBurst, &done);
    done.wait();
  }
  state.SetItemsProcessed(state.iterations() * kMessages);
}
BENCHMARK(ActorManyToOne)->Apply(OnOneAndTwoWorkers);

// The two schedulers serve the same nodes, with the same mailboxes, turn size and shifts, on the same runtime.

using internal::Mailbox;
using internal::Runnable;
using internal::Shift;

// One locked first-in, first-out list of the actors that have mail, shared by all workers. It does nothing about a
// handler that waits, which is in its favour here.
class HotQueue {
 public:
  explicit HotQueue(Executor& executor) : executor_(executor), servers_(executor.concurrency(), Server(*this)) {
    for (Server& server : servers_) idle_.Push(server);
  }

  void Wake(Runnable& runnable, const Shift* /*current*/) {
    std::unique_lock lock(lock_);
    hot_.push_back(runnable);
    Task* helper = hot_.size() > servers_.size() - idle_.size() ? idle_.Pop() : nullptr;
    lock.unlock();
    if (helper != nullptr) executor_.Post(*helper);
  }

 private:
  struct Server final : Task {
    explicit Server(HotQueue& queue) : queue(&queue) {}
    void Run() noexcept override { queue->Serve(*this); }
    HotQueue* queue;
  };

  void Serve(Server& server) {
    Shift shift(nullptr);
    std::unique_lock lock(lock_);
    while (!hot_.empty() && !shift.over()) {
      Runnable& runnable = hot_.front();
      hot_.pop_front();
      lock.unlock();
      const bool unfinished = runnable.Serve(shift);
      lock.lock();
      if (unfinished) hot_.push_back(runnable);
    }
    if (hot_.empty()) {
      idle_.Push(server);
      return;
    }
    lock.unlock();
    executor_.Post(server);
  }

  Executor& executor_;
  std::vector<Server> servers_;
  internal::SpinLock lock_;
  internal::RunnableList hot_;
  TaskList idle_;
};

// Tokens that each make a fixed number of hops to nodes picked at random.
template <typename Scheduler>
class Mesh {
 public:
  Mesh(Executor& executor, size_t nodes) : scheduler_(std::make_shared<Scheduler>(executor)) {
    nodes_.reserve(nodes);
    for (size_t i = 0; i < nodes; ++i) nodes_.push_back(std::make_unique<Node>(*this));
  }

  void Run(int64_t token_count) {
    Latch done(token_count);
    done_ = &done;
    std::vector<Token> tokens(token_count);
    for (Token& token : tokens) {
      token.hops = kMessages / token_count;
      token.random = ++seed_;
      Pass(token, nullptr);
    }
    done.wait();
  }

 private:
  struct alignas(64) Token : internal::Letter {
    int64_t hops = 0;
    uint64_t random = 0;
  };

  struct Node final : Runnable {
    explicit Node(Mesh& mesh) : mesh(mesh) {}
    bool Serve(Shift& shift) noexcept override {
      for (int handled = 0; handled < kTurnSize && !mailbox.empty(); ++handled) {
        auto& token = static_cast<Token&>(*mailbox.Pop());
        --token.hops == 0 ? mesh.done_->count_down() : mesh.Pass(token, &shift);
        if (!shift.Spend()) break;
      }
      return mailbox.Rest() != Mailbox::State::kAtRest;
    }
    Mesh& mesh;
    Mailbox mailbox{Mailbox::kMaxCapacity};
  };

  void Pass(Token& token, const Shift* shift) {
    token.random = token.random * 6364136223846793005U + 1442695040888963407U;
    Node& node = *nodes_[((token.random >> 32) * nodes_.size()) >> 32];
    if (node.mailbox.Push(token).woke) scheduler_->Wake(node, shift);
  }

  const std::shared_ptr<Scheduler> scheduler_;
  std::vector<std::unique_ptr<Node>> nodes_;
  Latch* done_ = nullptr;
  uint64_t seed_ = 0;
};

template <typename Scheduler>
void ActorScheduler(benchmark::State& state) {
  const std::unique_ptr<Runtime> runtime = StartWorkers(state);
  Mesh<Scheduler> mesh(*runtime, state.range(1));
  for ([[maybe_unused]] auto _ : state) mesh.Run(state.range(2));
  runtime->WaitUntilIdle(kNever);
  state.SetItemsProcessed(state.iterations() * kMessages);
}

// At each size, with a few actors ready and with a tenth of them.
void AtEachSize(benchmark::internal::Benchmark* benchmark) {
  constexpr std::array<std::pair<int64_t, int64_t>, 5> kCases = {
      {{10, 10}, {10'000, 10}, {10'000, 1'000}, {1'000'000, 10}, {1'000'000, 100'000}}};
  for (const int64_t workers : {1, 2}) {
    for (const auto& [actors, tokens] : kCases) benchmark->Args({workers, actors, tokens});
  }
  benchmark->ArgNames({"workers", "actors", "tokens"});
  benchmark->UseRealTime()->MeasureProcessCPUTime()->Unit(benchmark::kMillisecond);
}

using Collecting = internal::Scheduler;
BENCHMARK_TEMPLATE(ActorScheduler, Collecting)->Apply(AtEachSize);
BENCHMARK_TEMPLATE(ActorScheduler, HotQueue)->Apply(AtEachSize);

struct EmptyJob final : KeyedQueue::Job {
  void Run() noexcept override {
    Finish();
    if (last != nullptr) last->count_down();
  }
  Latch* last = nullptr;
};

// Batches of eight jobs for each of 100 keys, as a server reads them from pipelining connections.
void KeyedJobs(benchmark::State& state, bool held) {
  constexpr size_t kKeys = 100;
  const std::unique_ptr<Runtime> runtime = StartWorkers(state);
  KeyedQueue queue;
  std::deque<KeyedQueue::Key> keys;
  for (size_t key = 0; key < kKeys; ++key) keys.emplace_back(queue);
  std::vector<std::array<EmptyJob, 8>> batches(kKeys);
  const auto submit = [&] {
    for ([[maybe_unused]] auto _ : state) {
      Latch done(kKeys);
      for (size_t key = 0; key < kKeys; ++key) {
        batches[key].back().last = &done;
        for (EmptyJob& job : batches[key]) {
          std::ignore = held ? keys[key].Submit(job, *runtime) : queue.Submit(key, job, *runtime);
        }
      }
      done.wait();
    }
  };
  Spawn(*runtime, submit).Get();
  state.SetItemsProcessed(state.iterations() * static_cast<int64_t>(kKeys * batches.front().size()));
}
BENCHMARK_CAPTURE(KeyedJobs, held_keys, true)->Apply(OnOneAndTwoWorkers)->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(KeyedJobs, numbered_keys, false)->Apply(OnOneAndTwoWorkers)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace trpc
