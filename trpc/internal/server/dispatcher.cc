#include "trpc/internal/server/dispatcher.h"

#include "trpc/internal/server/server_call.h"
#include "trpc/runtime/internal/waiter.h"

namespace trpc::internal {
namespace {

using Stage = ServerCall::Stage;

// An address as a key: a service's own, or one that no other running call has.
uint64_t SharedKey(const ServerCall& call) {
  const Route& route = call.route();
  return route.dispatch == Dispatch::kService ? reinterpret_cast<uintptr_t>(route.served)
                                              : reinterpret_cast<uintptr_t>(&call);
}

}  // namespace

Dispatcher::Dispatcher(const ServiceConfig& config, Runtime& runtime)
    : runtime_(runtime),
      has_pool_(config.dispatch_pool_size > 0),
      pins_keys_(config.dispatch_pin_keys),
      handlers_({.pool_size = config.dispatch_pool_size, .queue_length = config.dispatch_queue_length}),
      finding_keys_({.queue_length = config.dispatch_queue_length}) {}

bool Dispatcher::Submit(ServerCall& call, uint64_t connection_id, Queues& queues, Executor& handlers,
                        RoomWaiter& waiter) {
  const Dispatch dispatch = call.route().dispatch;
  if (dispatch == Dispatch::kConnection) {
    if (!queues.handlers) queues.handlers.emplace(handlers_);
    call.Place(Stage::kJob, ExecutorFor(connection_id, handlers));
    return queues.handlers->Submit(call, call.executor(), &waiter);
  }
  if (dispatch == Dispatch::kKey) {
    if (!queues.finding_keys) queues.finding_keys.emplace(finding_keys_);
    call.Place(Stage::kFindingKey, handlers);
    return queues.finding_keys->Submit(call, handlers, &waiter);
  }
  call.Place(Stage::kJob, dispatch == Dispatch::kService ? ExecutorFor(0, handlers) : handlers);
  return handlers_.Submit(SharedKey(call), call, call.executor(), &waiter);
}

void Dispatcher::CancelWait(ServerCall& call, Queues& queues, RoomWaiter& waiter) {
  const Dispatch dispatch = call.route().dispatch;
  if (dispatch == Dispatch::kConnection) {
    queues.handlers->CancelWait(waiter);
  } else if (dispatch == Dispatch::kKey) {
    queues.finding_keys->CancelWait(waiter);
  } else {
    handlers_.CancelWait(SharedKey(call), waiter);
  }
}

void Dispatcher::SubmitWaiting(uint64_t key, ServerCall& call, Executor& handlers) {
  struct Parked final : RoomWaiter {
    void OnRoom() noexcept override { waiter.Wake(); }
    Waiter waiter;
  };
  Executor& executor = ExecutorFor(key, handlers);
  call.Place(Stage::kJob, executor);
  for (;;) {
    Parked parked;
    if (handlers_.Submit(key, call, executor, &parked)) return;
    parked.waiter.Park();
  }
}

Executor& Dispatcher::ExecutorFor(uint64_t key, Executor& handlers) const {
  return pins_keys_ ? runtime_.thread(key % runtime_.concurrency()) : handlers;
}

}  // namespace trpc::internal
