#pragma once

// A function call that is a task and its own future's state, in one allocation. Spawned tasks and continuations are
// both made of it.

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "trpc/runtime/internal/future_state.h"

namespace trpc {

template <typename T>
class Future;

namespace internal {

struct FutureAccess {
  template <typename T>
  static Future<T> Adopt(FutureState<T>& state) {
    return Future<T>(state);
  }
  template <typename T>
  static FutureState<T>& State(const Future<T>& future) {
    return future.state();
  }
};

template <typename T>
inline constexpr bool kIsFuture = false;
template <typename T>
inline constexpr bool kIsFuture<Future<T>> = true;

template <typename T>
struct Flatten {
  using type = T;
};
template <typename T>
struct Flatten<Future<T>> {
  using type = T;
};

template <typename Function>
using Returned = std::remove_cvref_t<std::invoke_result_t<Function&>>;
// What a function gives in the end: what it returns, or the value of the future that it returns.
template <typename Function>
using Eventual = typename Flatten<Returned<Function>>::type;

// Calls `function` with the value of a ready future.
template <typename T, typename Function>
struct ThenCall {
  decltype(auto) operator()() {
    if constexpr (std::is_void_v<T>) {
      return function();
    } else {
      return function(FutureAccess::State(source).Take());
    }
  }

  Future<T> source;
  Function function;
};

// The exception to pass on in place of making a call. Handing it over is far cheaper than throwing it at every link.
template <typename Function>
std::exception_ptr TakeInputException(Function& /*function*/) {
  return nullptr;
}
template <typename T, typename Function>
std::exception_ptr TakeInputException(ThenCall<T, Function>& call) {
  return FutureAccess::State(call.source).TakeException();
}

// The function is destroyed before the future is ready, so that whoever joins it sees its captures gone, but not
// before a future that it returned is ready, since a coroutine lambda's captures live in the function.
template <typename Function>
class FutureTask final : public FutureState<Eventual<Function>>, public Continuation {
 public:
  template <typename Argument>
  FutureTask(std::in_place_t tag, Argument&& function) : function_(tag, std::forward<Argument>(function)) {}

  void Run() noexcept override {
    const TraceScope scope(trace_id());
    Function& function = *function_;
    if (std::exception_ptr exception = TakeInputException(function)) {
      this->StoreException(std::move(exception));
    } else if constexpr (kFlattens) {
      if (!Forward(function)) return;
    } else {
      this->StoreResultOf(function);
    }
    function_.reset();
    this->Publish();
  }

 private:
  static constexpr bool kFlattens = kIsFuture<Returned<Function>>;

  // Stores the outcome of the future that the function returns. False if Run() will be called again for that.
  bool Forward(Function& function) {
    if (!inner_.valid()) {
      try {
        inner_ = function();
      } catch (...) {
        this->StoreException(std::current_exception());
        return true;
      }
      if (!inner_.ready()) {
        RunAfter(FutureAccess::State(inner_));
        return false;
      }
    }
    const auto inner = std::move(inner_);
    auto& state = FutureAccess::State(inner);
    this->StoreException(state.TakeException());
    if (!this->failed()) this->StoreResultOf([&state] { return state.Take(); });
    return true;
  }

  std::optional<Function> function_;
  [[no_unique_address]] std::conditional_t<kFlattens, Returned<Function>, std::monostate> inner_;
};

// Makes the task, hands it to `schedule`, and returns its future.
template <typename Function, typename Schedule>
auto StartFutureTask(Function&& function, Schedule schedule) {
  auto* task = new FutureTask<std::decay_t<Function>>(std::in_place, std::forward<Function>(function));
  auto future = FutureAccess::Adopt(*task);
  schedule(*task);
  return future;
}

}  // namespace internal
}  // namespace trpc
