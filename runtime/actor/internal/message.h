#pragma once

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include "trpc/runtime/actor/letter.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/internal/fallible.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/timer_queue.h"
#include "trpc/runtime/status.h"

namespace trpc {
class Actor;
}  // namespace trpc

namespace trpc::internal {

class Cell;

// Ends in exactly one of Deliver() and Discard(), either of which disposes of it.
class Message : public Letter, public Pooled {
 public:
  Message() = default;
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;
  virtual ~Message() = default;

  // What it throws is logged.
  virtual void Deliver(Actor& actor) = 0;
  virtual void Discard(const Status& /*why*/) noexcept { delete this; }
};

// While this exists the running handler sends as a plain task does. A coroutine continues in tasks other than the
// actor's, so only then do its messages stay in order from start to end.
class PlainSenderScope {
 public:
  PlainSenderScope();
  PlainSenderScope(const PlainSenderScope&) = delete;
  PlainSenderScope& operator=(const PlainSenderScope&) = delete;
  ~PlainSenderScope();

 private:
  Cell* const sender_;
};

// Calls a handler and, if it returns a future, waits for that.
template <typename Handler, typename... Args>
auto RunHandler(Handler& handler, Args&... args) {
  if constexpr (kIsFuture<std::invoke_result_t<Handler&, Args&...>>) {
    const PlainSenderScope scope;
    return handler(args...).Get();
  } else {
    return handler(args...);
  }
}

template <typename T, typename Handler>
class OneWayMessage final : public Message {
 public:
  explicit OneWayMessage(Handler handler) : handler_(std::move(handler)) {}

  void Deliver(Actor& actor) override {
    const std::unique_ptr<OneWayMessage> owner(this);
    static_cast<void>(RunHandler(handler_, static_cast<T&>(actor)));
  }

 private:
  Handler handler_;
};

// kInternal, with what the exception says.
Status StatusOfException(const std::exception_ptr& exception);

// A message whose caller gets one answer: the outcome or, at the deadline, an error.
class TimedMessage : public Message, private Alarm {
 public:
  void Discard(const Status& why) noexcept final;
  // Before it is sent.
  void StartClock(TimePoint deadline, const Cell& receiver);

 protected:
  // Whether the caller is still to be answered.
  bool StopClock();

 private:
  virtual void Fail(Status status) = 0;
  TimePoint Fire(TimePoint now) final;

  std::shared_ptr<TimerQueue> timers_;
  bool expired_ = false;
};

template <typename T, typename Handler>
class CallMessage final : public TimedMessage {
 public:
  using Reply = Fallible<decltype(RunHandler(std::declval<Handler&>(), std::declval<T&>()))>;

  explicit CallMessage(Handler handler) : handler_(std::move(handler)) {}

  Future<Reply> GetFuture() { return promise_.GetFuture(); }

  void Deliver(Actor& actor) override {
    const std::unique_ptr<CallMessage> owner(this);
    try {
      Reply reply = CallFallible([&] { return RunHandler(handler_, static_cast<T&>(actor)); });
      if (StopClock()) promise_.SetValue(std::move(reply));
    } catch (...) {
      if (!StopClock()) throw;
      Fail(StatusOfException(std::current_exception()));
    }
  }

 private:
  void Fail(Status status) override { promise_.SetValue(std::move(status)); }

  Handler handler_;
  Promise<Reply> promise_;
};

}  // namespace trpc::internal
