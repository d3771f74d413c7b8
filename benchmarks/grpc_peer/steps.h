#pragma once

// gRPC's asynchronous API as coroutines, each run by the one thread of its completion queue.

#include <grpcpp/grpcpp.h>

#include <coroutine>
#include <exception>

namespace grpc_peer {

// Starts at once, and frees itself when it ends.
struct Routine {
  struct promise_type {
    Routine get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

// Give its address to an operation as the tag, then `co_await` it for whether that succeeded.
struct Step {
  bool await_ready() { return false; }
  void await_suspend(std::coroutine_handle<> routine) { waiting = routine; }
  bool await_resume() const { return ok; }

  std::coroutine_handle<> waiting;
  bool ok = false;
};

// Until the queue is shut down.
inline void RunSteps(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  for (bool ok = false; queue.Next(&tag, &ok);) {
    Step& step = *static_cast<Step*>(tag);
    step.ok = ok;
    step.waiting.resume();
  }
}

// Lets gRPC gather small messages into one write, which is the fastest that it streams.
inline grpc::WriteOptions Buffered() { return grpc::WriteOptions().set_buffer_hint(); }

}  // namespace grpc_peer
