#pragma once

// What lets a coroutine return a future and await one.

#include <concepts>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <type_traits>
#include <utility>

#include "trpc/runtime/internal/future_state.h"
#include "trpc/runtime/internal/future_task.h"
#include "trpc/runtime/internal/pool.h"

// These enclose coroutine templates in headers. GCC 12 warns about the frame that it generates for one whenever a
// template argument is from an unnamed namespace.
#if defined(__clang__)
#define TRPC_BEGIN_COROUTINE_TEMPLATES
#define TRPC_END_COROUTINE_TEMPLATES
#else
#define TRPC_BEGIN_COROUTINE_TEMPLATES \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wsubobject-linkage\"")
#define TRPC_END_COROUTINE_TEMPLATES _Pragma("GCC diagnostic pop")
#endif

namespace trpc::internal {

// Suspends a coroutine until a state is ready, and leaves the outcome in it.
class ReadyAwaiter : private Continuation {
 public:
  explicit ReadyAwaiter(FutureStateBase& state) : state_(&state) {}

  bool await_ready() const { return state_->ready(); }
  void await_suspend(std::coroutine_handle<> coroutine) {
    coroutine_ = coroutine;
    RunAfter(*state_);
  }
  void await_resume() const {}

 private:
  void Run() noexcept final {
    const TraceScope scope(trace_id());
    coroutine_.resume();
  }

  FutureStateBase* state_;
  std::coroutine_handle<> coroutine_;
};

template <typename T>
class FutureAwaiter final : public ReadyAwaiter {
 public:
  explicit FutureAwaiter(Future<T> future) : ReadyAwaiter(FutureAccess::State(future)), future_(std::move(future)) {}

  T await_resume() { return std::move(future_).Get(); }

 private:
  Future<T> future_;
};

template <typename T>
class CoroutinePromiseBase {
 public:
  static void* operator new(size_t size) { return PoolAllocate(size); }
  static void operator delete(void* data, size_t size) { PoolFree(data, size); }

  Future<T> get_return_object() { return FutureAccess::Adopt(*state_); }
  std::suspend_never initial_suspend() noexcept { return {}; }
  void unhandled_exception() { state_->StoreException(std::current_exception()); }
  auto final_suspend() noexcept { return Finish{{}, state_}; }

 protected:
  FutureState<T>& state() { return *state_; }

 private:
  // The frame goes first, so that whoever waits for the future finds the coroutine's parameters destroyed.
  struct Finish : std::suspend_always {
    void await_suspend(std::coroutine_handle<> coroutine) const noexcept {
      FutureStateBase* const outlives_frame = state;
      coroutine.destroy();
      outlives_frame->Publish();
    }
    FutureStateBase* state;
  };

  FutureState<T>* state_ = new FutureState<T>;
};

template <typename T>
class CoroutinePromise : public CoroutinePromiseBase<T> {
 public:
  template <std::convertible_to<T> Value = T>
  void return_value(Value&& value) {
    this->state().StoreValue(std::forward<Value>(value));
  }
};

template <typename T>
  requires std::is_void_v<T>
class CoroutinePromise<T> : public CoroutinePromiseBase<T> {
 public:
  void return_void() {}
};

}  // namespace trpc::internal
