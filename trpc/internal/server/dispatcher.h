#pragma once

#include <cstdint>
#include <optional>

#include "trpc/config/config.h"
#include "trpc/runtime/actor/keyed_queue.h"
#include "trpc/runtime/runtime.h"

namespace trpc::internal {

class ServerCall;

// Queues the calls of one `server.service` entry that must keep an order or share a pool.
//
// A key function is user code and may need the parsed request, so it cannot run where the connection is read. Such a
// call first goes through a queue of its connection's, where it finds its key, and from there to the key's queue.
class Dispatcher {
 public:
  // One connection's own queues.
  struct Queues {
    std::optional<KeyedQueue::Key> handlers;
    std::optional<KeyedQueue::Key> finding_keys;
  };

  Dispatcher(const ServiceConfig& config, Runtime& runtime);

  // Whether calls dispatched like this are plain tasks and need nothing from here.
  bool IsPlain(Dispatch dispatch) const { return dispatch == Dispatch::kConcurrent && !has_pool_; }

  // Never waits. If the queue is full it returns false, and `waiter` is told when to try again.
  bool Submit(ServerCall& call, uint64_t connection_id, Queues& queues, Executor& handlers, RoomWaiter& waiter);
  // Before trying again.
  void CancelWait(ServerCall& call, Queues& queues, RoomWaiter& waiter);
  // For a call that has found its key. Waits for room.
  void SubmitWaiting(uint64_t key, ServerCall& call, Executor& handlers);

 private:
  Executor& ExecutorFor(uint64_t key, Executor& handlers) const;

  Runtime& runtime_;
  const bool has_pool_;
  const bool pins_keys_;
  KeyedQueue handlers_;
  KeyedQueue finding_keys_;
};

}  // namespace trpc::internal
