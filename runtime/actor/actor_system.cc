#include "trpc/runtime/actor/actor_system.h"

#include "trpc/runtime/actor/internal/directory.h"

namespace trpc {

ActorSystem::ActorSystem(Executor& executor, ActorSystemOptions options)
    : directory_(std::make_shared<internal::Directory>(executor, std::move(options))) {}

ActorSystem::~ActorSystem() {
  const internal::Shift* shift = internal::Shift::Current();
  TRPC_CHECK(shift == nullptr || shift->sender() == nullptr || &shift->sender()->directory() != directory_.get(),
             "an actor cannot destroy its own system");
  Stop().Wait();
}

size_t ActorSystem::size() const { return directory_->size(); }

Future<> ActorSystem::Stop() { return directory_->StopAll(); }

ActorSystem::CellResult ActorSystem::Add(std::unique_ptr<Actor> actor, const ActorOptions& options) {
  return directory_->Add(std::move(actor), options);
}

ActorSystem::CellResult ActorSystem::FindCell(std::string_view name, absl::FunctionRef<bool(Actor&)> has_type) const {
  return directory_->Find(name, has_type);
}

}  // namespace trpc
