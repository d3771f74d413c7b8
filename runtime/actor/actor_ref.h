#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <concepts>
#include <cstddef>
#include <functional>
#include <type_traits>
#include <utility>

#include "trpc/runtime/actor/internal/message.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/status.h"

namespace trpc {

class ActorSystem;

namespace internal {

void intrusive_ptr_add_ref(Cell* cell);
void intrusive_ptr_release(Cell* cell);

// As a deadline for room in a mailbox: fail at once.
inline constexpr TimePoint kNoWait = TimePoint::min();

}  // namespace internal

// The address of an actor of any type: a copyable handle that any thread may use, even after the actor or its runtime
// has stopped. It does not keep the actor running.
class AnyActorRef {
 public:
  // Refers to no actor. Sending to it is an error.
  AnyActorRef() = default;
  explicit operator bool() const { return cell_ != nullptr; }
  friend bool operator==(const AnyActorRef&, const AnyActorRef&) = default;

  // Sends a request to stop, which like any message may have to wait for room. Messages queued behind it are dropped,
  // and calls among them fail. The future is ready once the actor has been destroyed, or if the request was not sent.
  Future<Status> Stop() const;
  // Stops the actor after the message that it is handling, whatever is queued. Does not wait.
  void StopNow() const;

  // How many messages wait in the mailbox, not counting those that their senders still hold.
  size_t mailbox_length() const;

 protected:
  explicit AnyActorRef(boost::intrusive_ptr<internal::Cell> cell) : cell_(std::move(cell)) {}

  Status Post(internal::Message& message, TimePoint deadline) const;
  void PostCall(internal::TimedMessage& message, Duration timeout) const;
  Duration call_timeout() const;

 private:
  boost::intrusive_ptr<internal::Cell> cell_;
};

// The address of an actor of type T.
//
// A message is a handler and its arguments: a member function of T, or a callable whose first parameter is a T&. The
// arguments are copied or moved into the message. One sender's messages to one actor arrive in order.
template <typename T>
class ActorRef : public AnyActorRef {
 public:
  ActorRef() = default;
  template <std::derived_from<T> Derived>
  ActorRef(ActorRef<Derived> other) : AnyActorRef(std::move(other)) {}

  // If the mailbox is busy, an actor keeps the message in its own pending queue and carries on. It waits only when
  // that is full too; any other sender waits at once. Fails if the receiver has stopped or seems stuck.
  template <typename Handler, typename... Args>
    requires std::invocable<Handler&, T&, Args...>
  Status Send(Handler handler, Args... args) const {
    return Post(Make<internal::OneWayMessage>(std::move(handler), std::move(args)...), kNever);
  }

  // Fails with kResourceExhausted where Send() would wait.
  template <typename Handler, typename... Args>
    requires std::invocable<Handler&, T&, Args...>
  Status TrySend(Handler handler, Args... args) const {
    return Post(Make<internal::OneWayMessage>(std::move(handler), std::move(args)...), internal::kNoWait);
  }

  // Sends, and returns the future of what the handler returns: a Future<Result<R>>, or a Future<Status> for void and
  // Status. It holds an error if the actor stops first, the handler throws or the system's call_timeout passes. A
  // message that was already sent still runs after its timeout.
  template <typename Handler, typename... Args>
    requires std::invocable<Handler&, T&, Args...>
  auto Call(Handler handler, Args... args) const {
    return CallWithin(call_timeout(), std::move(handler), std::move(args)...);
  }

  // Duration::max() is no timeout.
  template <typename Handler, typename... Args>
    requires std::invocable<Handler&, T&, Args...>
  auto CallWithin(Duration timeout, Handler handler, Args... args) const {
    auto& message = Make<internal::CallMessage>(std::move(handler), std::move(args)...);
    auto reply = message.GetFuture();
    PostCall(message, timeout);
    return reply;
  }

 private:
  friend class Actor;
  friend class ActorSystem;
  explicit ActorRef(boost::intrusive_ptr<internal::Cell> cell) : AnyActorRef(std::move(cell)) {}

  template <template <typename, typename> typename Kind, typename Handler, typename... Args>
  static auto& Make(Handler handler, Args... args) {
    auto bound = [handler = std::move(handler), ... args = std::move(args)](T& actor) mutable {
      return std::invoke(handler, actor, std::move(args)...);
    };
    return *new Kind<T, decltype(bound)>(std::move(bound));
  }
};

}  // namespace trpc
