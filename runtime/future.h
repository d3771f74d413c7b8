#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "trpc/runtime/check.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/future_coroutine.h"
#include "trpc/runtime/internal/future_state.h"
#include "trpc/runtime/internal/future_task.h"

namespace trpc {

// What a future holds when its promise was destroyed without a value.
class BrokenPromise : public std::exception {
 public:
  const char* what() const noexcept override { return "the promise was destroyed without a value"; }
};

// A value of T, or an exception, that may not be there yet. Take it with Get(), with co_await or with a continuation;
// each uses the future up. Dropping a future cancels nothing, and an exception that it held is logged. A function
// that returns a future may be a coroutine, which starts at once.
//
// A continuation, like a coroutine after it had to wait, runs as a task of its own on the thread model that attached
// it, and on merge and separate on the same thread. One attached on a plain thread runs where the future is completed.
template <typename T = void>
class Future {
 public:
  using value_type = T;
  using promise_type = internal::CoroutinePromise<T>;

  Future() = default;

  // False for a future that is default-constructed, moved from or used up. Everything else needs a valid one.
  bool valid() const { return state_ != nullptr; }
  bool ready() const { return state().ready(); }

  // These park the task, or block a plain thread, and leave the future usable. The timed ones return ready().
  void Wait() const { WaitUntil(kNever); }
  bool WaitUntil(TimePoint deadline) const { return ready() || state_->WaitUntil(deadline); }
  bool WaitFor(Duration timeout) const { return ready() || state_->WaitUntil(After(timeout)); }

  // Waits, then returns the value or throws the exception.
  T Get() && {
    const Future used = std::move(*this);
    used.Wait();
    return used.state_->Take();
  }

  internal::FutureAwaiter<T> operator co_await() && { return internal::FutureAwaiter<T>(std::move(*this)); }

  // Each of these returns the future of what `function` returns or throws. If it returns a future, that is waited for.

  // Calls function(value). An exception skips it.
  template <typename Function>
  auto Then(Function function) && {
    auto& source = state();
    return Attach(source, internal::ThenCall<T, Function>{std::move(*this), std::move(function)});
  }

  // Calls function(future) with this future, ready, whatever it holds.
  template <std::invocable<Future> Function>
  auto OnReady(Function function) && {
    auto& source = state();
    return Attach(source, [self = std::move(*this), function = std::move(function)]() mutable {
      return function(std::move(self));
    });
  }

  // Calls function(exception) for a T or Future<T> to use in its place. A value skips it.
  template <std::invocable<std::exception_ptr> Function>
  Future Catch(Function function) && {
    constexpr bool kDeferred = internal::kIsFuture<std::invoke_result_t<Function&, std::exception_ptr>>;
    return std::move(*this).OnReady(
        [function = std::move(function)](Future done) mutable -> std::conditional_t<kDeferred, Future, T> {
          if (done.state_->failed()) return function(done.state_->TakeException());
          if constexpr (kDeferred) {
            return done;
          } else {
            return done.state_->Take();
          }
        });
  }

 private:
  friend struct internal::FutureAccess;
  struct Release {
    void operator()(internal::FutureStateBase* state) const { state->Release(); }
  };

  explicit Future(internal::FutureState<T>& state) : state_(&state) {}

  internal::FutureState<T>& state() const {
    TRPC_CHECK(valid(), "the future is empty or already used");
    return *state_;
  }

  template <typename Call>
  static auto Attach(internal::FutureStateBase& source, Call call) {
    return internal::StartFutureTask(std::move(call),
                                     [&source](internal::Continuation& task) { task.RunAfter(source); });
  }

  std::unique_ptr<internal::FutureState<T>, Release> state_;
};

// The writing end of a future. Set it once, from any thread; destroying it unset gives the future a BrokenPromise.
// Whoever waits for the future may destroy the promise as soon as it is ready.
template <typename T = void>
class Promise {
 public:
  Promise() : state_(new internal::FutureState<T>), future_(internal::FutureAccess::Adopt(*state_)) {}

  // Once, before or after the promise is set.
  Future<T> GetFuture() {
    TRPC_CHECK(future_.valid(), "the promise's future was already taken");
    return std::move(future_);
  }

  template <std::convertible_to<T> Value = T>
  void SetValue(Value&& value) {
    state().StoreValue(std::forward<Value>(value));
    state_.release()->Publish();
  }
  void SetValue()
    requires std::is_void_v<T>
  {
    state().StoreValue();
    state_.release()->Publish();
  }
  void SetException(std::exception_ptr exception) {
    TRPC_CHECK(exception, "the exception is null");
    state().StoreException(std::move(exception));
    state_.release()->Publish();
  }

 private:
  struct Break {
    void operator()(internal::FutureStateBase* state) const { state->Break(); }
  };

  internal::FutureState<T>& state() {
    TRPC_CHECK(state_ != nullptr, "the promise is already set or moved from");
    return *state_;
  }

  std::unique_ptr<internal::FutureState<T>, Break> state_;
  Future<T> future_;
};

// MakeReadyFuture(value) deduces the type; MakeReadyFuture<Result<int>>(status) converts.
template <typename T>
Future<T> MakeReadyFuture(T value) {
  Promise<T> promise;
  promise.SetValue(std::move(value));
  return promise.GetFuture();
}

template <std::same_as<void> T = void>
Future<T> MakeReadyFuture() {
  Promise<T> promise;
  promise.SetValue();
  return promise.GetFuture();
}

template <typename T = void>
Future<T> MakeFailedFuture(std::exception_ptr exception) {
  Promise<T> promise;
  promise.SetException(std::move(exception));
  return promise.GetFuture();
}

}  // namespace trpc
