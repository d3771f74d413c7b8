// Tasks beside Boost.Fiber and std::thread. Each case is written once, over a Library that runs it on 1 or 2 threads.
// Times are wall time per operation.

#include <benchmark/benchmark.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <barrier>
#include <boost/fiber/algo/work_stealing.hpp>
#include <boost/fiber/buffered_channel.hpp>
#include <boost/fiber/condition_variable.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/fixedsize_stack.hpp>
#include <boost/fiber/mutex.hpp>
#include <boost/fiber/operations.hpp>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/runtime.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/channel.h"
#include "trpc/runtime/sync/mutex.h"
#include "trpc/runtime/this_task.h"

namespace {

using Body = std::function<void()>;

// The fiber model with its default options.
struct Trpc {
  using Handle = trpc::Future<void>;
  using Mutex = trpc::Mutex;

  class Channel {
   public:
    void Send(int64_t value) { benchmark::DoNotOptimize(channel_.Send(value)); }
    int64_t Receive() { return channel_.Receive().value_or(-1); }

   private:
    trpc::Channel<int64_t> channel_{1};
  };

  static void Run(size_t threads, const Body& body) {
    const auto runtime = *trpc::Runtime::Start(trpc::FiberModel({.concurrency_hint = threads}));
    trpc::Spawn(*runtime, body).Get();
  }
  static Handle Spawn(auto function) { return trpc::Spawn(std::move(function)); }
  static void Join(Handle& handle) { std::move(handle).Get(); }
  static void Yield() { trpc::Yield(); }
};

// Boost.Fiber's work-stealing scheduler can be set up only once in a process, so its threads are kept. They spin while
// they have a body to run, and sleep between bodies.
class StealingThreads {
 public:
  static constexpr int kThreads = 2;

  StealingThreads() {
    for (int i = 0; i < kThreads; ++i) threads_.emplace_back([this, i] { Serve(i == 0); });
  }
  StealingThreads(const StealingThreads&) = delete;
  StealingThreads& operator=(const StealingThreads&) = delete;
  ~StealingThreads() {
    body_ = nullptr;
    meeting_.arrive_and_wait();
  }

  void Run(const Body& body) {
    body_ = &body;
    finished_ = false;
    meeting_.arrive_and_wait();
    meeting_.arrive_and_wait();
  }

 private:
  void Serve(bool starts_body) {
    boost::fibers::use_scheduling_algorithm<boost::fibers::algo::work_stealing>(kThreads);
    for (meeting_.arrive_and_wait(); body_ != nullptr; meeting_.arrive_and_wait()) {
      if (starts_body) boost::fibers::fiber(*body_).join();
      std::unique_lock lock(mutex_);
      if (starts_body) finished_ = true;
      changed_.notify_all();
      changed_.wait(lock, [this] { return finished_; });
      lock.unlock();
      meeting_.arrive_and_wait();
    }
  }

  std::barrier<> meeting_{kThreads + 1};
  const Body* body_ = nullptr;
  boost::fibers::mutex mutex_;
  boost::fibers::condition_variable changed_;
  bool finished_ = false;
  std::vector<std::jthread> threads_;
};

// Round robin on one thread and work stealing on two. Children start at once, the faster of its two policies in
// these cases, and on small unguarded stacks, which malloc recycles.
struct BoostFiber {
  using Handle = boost::fibers::fiber;
  using Mutex = boost::fibers::mutex;

  class Channel {
   public:
    void Send(int64_t value) { channel_.push(value); }
    int64_t Receive() { return channel_.value_pop(); }

   private:
    boost::fibers::buffered_channel<int64_t> channel_{2};  // Holds one less.
  };

  static void Run(size_t threads, const Body& body) {
    if (threads == 1) {
      boost::fibers::fiber(body).join();
    } else {
      static StealingThreads stealing;
      stealing.Run(body);
    }
  }
  static Handle Spawn(auto function) {
    constexpr size_t kStackSize = size_t{32} << 10;
    return Handle(boost::fibers::launch::dispatch, std::allocator_arg, boost::fibers::fixedsize_stack(kStackSize),
                  std::move(function));
  }
  static void Join(Handle& handle) { handle.join(); }
  static void Yield() { boost::this_fiber::yield(); }
};

// A thread for each task, all confined to as many CPUs as the others have threads.
struct StdThread {
  using Handle = std::thread;
  using Mutex = std::mutex;

  class Channel {
   public:
    void Send(int64_t value) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return !value_; });
      value_ = value;
      lock.unlock();
      changed_.notify_one();
    }
    int64_t Receive() {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [this] { return value_.has_value(); });
      const int64_t value = std::exchange(value_, std::nullopt).value_or(-1);
      lock.unlock();
      changed_.notify_one();
      return value;
    }

   private:
    std::mutex mutex_;
    std::condition_variable changed_;
    std::optional<int64_t> value_;
  };

  static void Run(size_t threads, const Body& body) {
    trpc::CpuList cpus = trpc::Topology::Detect()->Cpus();
    cpus.resize(std::min(threads, cpus.size()));
    std::thread([&] {
      cpu_set_t set{};
      for (const int cpu : cpus) CPU_SET(cpu, &set);
      TRPC_CHECK(sched_setaffinity(0, sizeof set, &set) == 0, "cannot confine the threads");
      body();
    }).join();
  }
  static Handle Spawn(auto function) { return Handle(std::move(function)); }
  static void Join(Handle& handle) { handle.join(); }
  static void Yield() { std::this_thread::yield(); }
};

// Times `operations(count)` inside one of the library's tasks, so that starting its threads is left out.
template <typename Library>
void Measure(benchmark::State& state, const std::function<void(int64_t)>& operations) {
  Library::Run(static_cast<size_t>(state.range(0)), [&] {
    while (state.KeepRunningBatch(state.max_iterations)) operations(state.max_iterations);
  });
}

// Shares `count` calls of `operation` among enough tasks that every thread always has another to switch to.
template <typename Library>
void RepeatInTasks(int64_t count, auto operation) {
  constexpr int64_t kTasks = 8;
  std::vector<typename Library::Handle> tasks;
  tasks.reserve(kTasks);
  for (int64_t first = 0; first < kTasks; ++first) {
    tasks.push_back(Library::Spawn([=] {
      for (int64_t i = first; i < count; i += kTasks) operation();
    }));
  }
  for (auto& task : tasks) Library::Join(task);
}

template <typename Library>
void SpawnAndJoin(benchmark::State& state) {
  Measure<Library>(state, [](int64_t count) {
    int64_t ran = 0;
    for (int64_t i = 0; i < count; ++i) {
      auto child = Library::Spawn([&ran] { ++ran; });
      Library::Join(child);
    }
    TRPC_CHECK(ran == count, "a child did not run");
  });
}

// An operation is a round trip.
template <typename Library>
void ChannelPingPong(benchmark::State& state) {
  Measure<Library>(state, [](int64_t count) {
    typename Library::Channel ping;
    typename Library::Channel pong;
    auto echo = Library::Spawn([&] {
      for (int64_t i = 0; i < count; ++i) pong.Send(ping.Receive());
    });
    for (int64_t i = 0; i < count; ++i) {
      ping.Send(i);
      TRPC_CHECK(pong.Receive() == i, "the wrong value came back");
    }
    Library::Join(echo);
  });
}

template <typename Library>
void CountUnderMutex(benchmark::State& state, auto while_held) {
  Measure<Library>(state, [while_held](int64_t count) {
    typename Library::Mutex mutex;
    int64_t total = 0;
    RepeatInTasks<Library>(count, [&] {
      const std::scoped_lock lock(mutex);
      ++total;
      while_held();
    });
    TRPC_CHECK(total == count, "the mutex did not exclude");
  });
}

// The holder yields, so the other tasks find the mutex held even on one thread.
template <typename Library>
void ContendedMutex(benchmark::State& state) {
  CountUnderMutex<Library>(state, [] { Library::Yield(); });
}

// Contended only by the other thread, if there is one.
template <typename Library>
void BrieflyHeldMutex(benchmark::State& state) {
  CountUnderMutex<Library>(state, [] {});
}

template <typename Library>
void Yield(benchmark::State& state) {
  Measure<Library>(state, [](int64_t count) { RepeatInTasks<Library>(count, [] { Library::Yield(); }); });
}

template <typename Library>
int64_t SumLeaves(int64_t first, int64_t leaves) {
  constexpr size_t kFanOut = 10;
  if (leaves == 1) return first;
  const int64_t each = leaves / int64_t{kFanOut};
  std::array<int64_t, kFanOut> sums{};
  std::array<std::optional<typename Library::Handle>, kFanOut> children;
  for (size_t i = 0; i < kFanOut; ++i, first += each) {
    children[i].emplace(Library::Spawn([&sum = sums[i], first, each] { sum = SumLeaves<Library>(first, each); }));
  }
  for (auto& child : children) Library::Join(*child);
  return std::reduce(sums.begin(), sums.end());
}

// An operation is a whole tree, in which each node is a task that joins its ten children.
template <typename Library>
void SpawnTree(benchmark::State& state) {
  constexpr int64_t kLeaves = 1'000'000;
  Measure<Library>(state, [](int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      TRPC_CHECK(SumLeaves<Library>(0, kLeaves) == kLeaves * (kLeaves - 1) / 2, "a leaf was lost");
    }
  });
}

// The timed task may change threads, so only the process's CPU time means anything.
void OnOneAndTwoThreads(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("threads")->Arg(1)->Arg(StealingThreads::kThreads)->UseRealTime()->MeasureProcessCPUTime();
}

BENCHMARK(SpawnAndJoin<Trpc>)->Apply(OnOneAndTwoThreads);
BENCHMARK(SpawnAndJoin<BoostFiber>)->Apply(OnOneAndTwoThreads);
BENCHMARK(SpawnAndJoin<StdThread>)->Apply(OnOneAndTwoThreads);
BENCHMARK(ChannelPingPong<Trpc>)->Apply(OnOneAndTwoThreads);
BENCHMARK(ChannelPingPong<BoostFiber>)->Apply(OnOneAndTwoThreads);
BENCHMARK(ChannelPingPong<StdThread>)->Apply(OnOneAndTwoThreads);
BENCHMARK(ContendedMutex<Trpc>)->Apply(OnOneAndTwoThreads);
BENCHMARK(ContendedMutex<BoostFiber>)->Apply(OnOneAndTwoThreads);
BENCHMARK(ContendedMutex<StdThread>)->Apply(OnOneAndTwoThreads);
BENCHMARK(BrieflyHeldMutex<Trpc>)->Apply(OnOneAndTwoThreads);
BENCHMARK(BrieflyHeldMutex<BoostFiber>)->Apply(OnOneAndTwoThreads);
BENCHMARK(BrieflyHeldMutex<StdThread>)->Apply(OnOneAndTwoThreads);
BENCHMARK(Yield<Trpc>)->Apply(OnOneAndTwoThreads);
BENCHMARK(Yield<BoostFiber>)->Apply(OnOneAndTwoThreads);
BENCHMARK(Yield<StdThread>)->Apply(OnOneAndTwoThreads);
// Not std::thread: the kernel does not allow that many. Boost.Fiber needs about 4 GB.
BENCHMARK(SpawnTree<Trpc>)->Apply(OnOneAndTwoThreads)->Unit(benchmark::kMillisecond);
BENCHMARK(SpawnTree<BoostFiber>)->Apply(OnOneAndTwoThreads)->Unit(benchmark::kMillisecond);

}  // namespace
