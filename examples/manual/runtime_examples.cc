// The code of the manual's pages on the runtime, with what it takes to run it.

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "trpc/runtime/actor/actor_system.h"
#include "trpc/runtime/actor/keyed_queue.h"
#include "trpc/runtime/blocking_pool.h"
#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/parallel_for.h"
#include "trpc/runtime/runtime.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/channel.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/sync/fiber_local.h"
#include "trpc/runtime/sync/mutex.h"
#include "trpc/runtime/task_group.h"
#include "trpc/runtime/this_task.h"
#include "trpc/runtime/timeout.h"
#include "trpc/runtime/timer.h"

namespace manual {
namespace {

using namespace std::chrono_literals;
using Row = std::string;
using Hits = size_t;

std::unique_ptr<trpc::Runtime> StartRuntime() {
  return *trpc::Runtime::Start(trpc::FiberModel({.concurrency_hint = 2}));
}

template <typename Body>
auto InTask(Body body) {
  return trpc::Spawn(*StartRuntime(), body).Get();
}

int Score(std::string_view text) { return static_cast<int>(text.size()); }

trpc::Result<int> RunByItself() {
  const auto runtime = trpc::Runtime::Start(trpc::FiberModel({.concurrency_hint = 4}));
  if (!runtime.ok()) return runtime.status();
  const int answer = trpc::Spawn(**runtime, [] { return 42; }).Get();
  return answer;
}

TEST(ThreadModels, RuntimeByItself) { EXPECT_EQ(*RunByItself(), 42); }

std::string FetchOverRpc() { return "token"; }

class Tokens {
 public:
  // The first caller fetches the token. The others park until it is there, and their threads serve other calls.
  std::string Get() {
    const std::scoped_lock lock(mutex_);
    if (token_.empty()) token_ = FetchOverRpc();
    return token_;
  }

 private:
  trpc::Mutex mutex_;
  std::string token_;
};

TEST(Concurrency, Mutex) { EXPECT_EQ(Tokens().Get(), "token"); }

struct Indexer {
  void Run() {
    trpc::Channel<std::unique_ptr<Row>> rows(64);

    auto producer = trpc::Spawn([&] {
      while (std::unique_ptr<Row> row = ReadRow()) {
        if (!rows.Send(std::move(row))) break;  // Waits while 64 are queued.
      }
      rows.Close();
    });
    while (std::optional<std::unique_ptr<Row>> row = rows.Receive()) Index(**row);
    std::move(producer).Get();
  }
  std::unique_ptr<Row> ReadRow() { return unread-- > 0 ? std::make_unique<Row>("row") : nullptr; }
  void Index(const Row& row) { indexed.push_back(row); }

  int unread = 100;
  std::vector<Row> indexed;
};

TEST(Concurrency, Channel) {
  Indexer indexer;
  InTask([&] { indexer.Run(); });
  EXPECT_EQ(indexer.indexed.size(), 100);
}

trpc::FiberLocal<std::string> request_id;  // Static, as a thread_local would be.

void Log(const std::string& text) { EXPECT_EQ(text, "42"); }

TEST(Concurrency, FiberLocal) {
  InTask([] {
    *request_id = "42";
    trpc::SleepFor(10ms);
    Log(*request_id);  // Still "42", on whichever thread this is.
  });
}

void Refresh() {}

TEST(Futures, Spawn) {
  const std::string first_half = "ab";
  const std::string second_half = "c";
  const int score = InTask([&] {
    trpc::Executor& runtime = trpc::Executor::Here();
    trpc::Future<int> left = trpc::Spawn([&] { return Score(first_half); });
    const int total = Score(second_half) + std::move(left).Get();  // Joins.

    trpc::Spawn(runtime, [] { Refresh(); });  // Dropping the future detaches the task.
    return total;
  });
  EXPECT_EQ(score, 3);
}

trpc::Status Search(const std::string& shard, const std::stop_token& /*stop*/, Hits& hits) {
  hits = shard.size();
  return {};
}

trpc::Result<std::vector<Hits>> SearchAll(const std::vector<std::string>& shards,
                                          const std::stop_token& parent_stop_token) {
  std::vector<Hits> hits(shards.size());
  trpc::TaskGroup group(parent_stop_token);  // The token is optional.
  for (size_t i = 0; i < shards.size(); ++i) {
    group.Spawn([&, i](const std::stop_token& stop) -> trpc::Status { return Search(shards[i], stop, hits[i]); });
  }
  if (trpc::Status status = group.Wait(); !status.ok()) return status;
  return hits;
}

TEST(Futures, TaskGroup) {
  EXPECT_EQ(*InTask([] { return SearchAll({"a", "bc"}, {}); }), (std::vector<Hits>{1, 2}));
}

TEST(Futures, Then) {
  trpc::Promise<std::string> promise;
  trpc::Future<size_t> size = promise.GetFuture()
                                  .Then([](const std::string& text) { return text.size(); })
                                  .Catch([](const std::exception_ptr&) { return size_t{0}; });
  promise.SetValue("hello");
  EXPECT_EQ(std::move(size).Get(), 5);
}

trpc::Future<Row> Fetch(const std::string& key) { return trpc::MakeReadyFuture("row " + key); }

trpc::Future<trpc::Result<Row>> FetchWithRetry(std::string key) {
  trpc::Result<Row> row = co_await trpc::WithTimeout(Fetch(key), 50ms);
  if (row.ok()) co_return row;
  co_await trpc::Delay(10ms);
  co_return co_await Fetch(key);
}

TEST(Futures, Coroutine) {
  EXPECT_EQ(*InTask([] { return FetchWithRetry("7"); }), "row 7");
}

struct Router {
  bool StartAndStop(trpc::Runtime& runtime) {
    trpc::Timer refresh(runtime);
    refresh.RunEvery(30s, [this] { ReloadRoutes(); });
    return refresh.Cancel();
  }
  void ReloadRoutes() { ++reloads; }

  int reloads = 0;
};

TEST(Futures, Timer) { EXPECT_TRUE(Router().StartAndStop(*StartRuntime())); }

TEST(Futures, ParallelFor) {
  const std::vector<std::string> documents = {"a", "bc"};
  std::vector<int> scores(documents.size());
  InTask([&] { trpc::ParallelFor(documents.size(), [&](size_t i) { scores[i] = Score(documents[i]); }); });
  EXPECT_EQ(scores, (std::vector{1, 2}));
}

std::string ReadFile(const std::string& path) { return "text of " + path; }

trpc::Result<std::string> ReadOffTheWorkers(const std::string& path) {
  trpc::Result<std::unique_ptr<trpc::BlockingPool>> pool = trpc::BlockingPool::Start({.threads = 4});
  if (!pool.ok()) return pool.status();

  trpc::Result<std::string> text = (*pool)->Run([&] { return ReadFile(path); });  // Parks the caller.
  return text;
}

TEST(Futures, BlockingPool) {
  EXPECT_EQ(*InTask([] { return ReadOffTheWorkers("a"); }), "text of a");
}

class Room final : public trpc::Actor {
 public:
  void Join(std::string player) { players_.insert(std::move(player)); }
  size_t Count() const { return players_.size(); }

 private:
  void OnStart() override {
    RunEvery(std::chrono::minutes(1), [this] { players_.clear(); });
  }

  std::set<std::string> players_;
};

TEST(Actors, Room) {
  const std::unique_ptr<trpc::Runtime> runtime = StartRuntime();
  trpc::ActorSystem actors(*runtime);  // Destroy it before the runtime.
  trpc::ActorRef<Room> room = actors.Spawn<Room>();
  trpc::Status sent = room.Send(&Room::Join, "ada");
  trpc::Result<size_t> count = room.Call(&Room::Count).Get();  // Or Then(), or co_await.
  EXPECT_TRUE(sent.ok());
  EXPECT_EQ(*count, 1);
}

struct Move final : trpc::KeyedQueue::Job {
  void Run() noexcept override {
    Finish();
    done.Set();
  }
  trpc::Event done;
};

struct Reader final : trpc::RoomWaiter {
  void OnRoom() noexcept override {}
};

void PauseReading() { FAIL() << "an empty queue has room"; }

TEST(Actors, KeyedQueue) {
  Move job;
  Reader waiter;
  const uint64_t player_id = 7;
  InTask([&] {
    trpc::Executor& executor = trpc::Executor::Here();
    trpc::KeyedQueue queue({.pool_size = 64, .queue_length = 128});
    if (!queue.Submit(player_id, job, executor, &waiter)) PauseReading();  // waiter.OnRoom() says when to try again.
    job.done.Wait();
  });
}

}  // namespace
}  // namespace manual
