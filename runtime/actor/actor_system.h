#pragma once

#include <absl/functional/function_ref.h>

#include <concepts>
#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

#include "trpc/runtime/actor/actor.h"
#include "trpc/runtime/actor/actor_ref.h"
#include "trpc/runtime/actor/options.h"
#include "trpc/runtime/executor.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/result.h"

namespace trpc {

// Owns actors and runs them on an executor, such as a Runtime of any thread model, which must outlive it. An actor runs
// until it is stopped or the system is. Every function may be called from any thread.
class ActorSystem {
 public:
  explicit ActorSystem(Executor& executor, ActorSystemOptions options = {});
  ActorSystem(const ActorSystem&) = delete;
  ActorSystem& operator=(const ActorSystem&) = delete;
  // Waits for Stop(). Not from one of the system's own actors.
  ~ActorSystem();

  // Constructs a T from `args`, here, and starts it. Once the system has stopped, the result refers to no actor.
  template <std::derived_from<Actor> T, typename... Args>
  ActorRef<T> Spawn(Args&&... args) {
    Result<ActorRef<T>> spawned = SpawnWith<T>({}, std::forward<Args>(args)...);
    return spawned.ok() ? *std::move(spawned) : ActorRef<T>();
  }

  // Fails if the name is taken, a size is out of range or the system has stopped.
  template <std::derived_from<Actor> T, typename... Args>
  Result<ActorRef<T>> SpawnWith(const ActorOptions& options, Args&&... args) {
    return Typed<T>(Add(std::make_unique<T>(std::forward<Args>(args)...), options));
  }

  // The running actor of that name, which must be a T.
  template <std::derived_from<Actor> T>
  Result<ActorRef<T>> Find(std::string_view name) const {
    static constexpr auto kIsT = [](const Actor* actor) { return dynamic_cast<const T*>(actor) != nullptr; };
    return Typed<T>(FindCell(name, [](Actor& actor) { return kIsT(&actor); }));
  }

  // How many actors have not yet stopped.
  size_t size() const;

  // Stops every actor as StopNow() does, and refuses new ones. Ready once all have been destroyed.
  Future<> Stop();

 private:
  using CellResult = Result<boost::intrusive_ptr<internal::Cell>>;

  template <typename T>
  static Result<ActorRef<T>> Typed(CellResult cell) {
    if (!cell.ok()) return std::move(cell).status();
    return ActorRef<T>(*std::move(cell));
  }
  CellResult Add(std::unique_ptr<Actor> actor, const ActorOptions& options);
  CellResult FindCell(std::string_view name, absl::FunctionRef<bool(Actor&)> has_type) const;

  const std::shared_ptr<internal::Directory> directory_;
};

}  // namespace trpc
