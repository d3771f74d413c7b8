#include "trpc/runtime/actor/internal/directory.h"

#include <string>
#include <utility>

namespace trpc::internal {
namespace {

Status CheckSize(std::string_view option, size_t size) {
  if (size >= 1 && size <= Mailbox::kMaxCapacity) return {};
  return {StatusCode::kInvalidArgument, std::string(option) + " is " + std::to_string(size) +
                                            "; it must be from 1 to " + std::to_string(Mailbox::kMaxCapacity)};
}

std::string Quoted(std::string_view name) { return '"' + std::string(name) + '"'; }

}  // namespace

Directory::Directory(Executor& executor, ActorSystemOptions options)
    : options_(std::move(options)), scheduler_(std::make_shared<Scheduler>(executor)), timers_(executor.timers()) {
  TRPC_CHECK(options_.stall_timeout > Duration::zero(), "stall_timeout must be positive");
}

Result<boost::intrusive_ptr<Cell>> Directory::Add(std::unique_ptr<Actor> actor, const ActorOptions& options) {
  if (Status status = CheckSize("mailbox_size", options.mailbox_size); !status.ok()) return status;
  if (Status status = CheckSize("pending_limit", options.pending_limit); !status.ok()) return status;
  boost::intrusive_ptr<Cell> cell(new Cell(shared_from_this(), std::move(actor), options));

  // Nobody can find the actor until its first message is queued.
  std::unique_lock lock(mutex_);
  if (stopping_) return Status(StatusCode::kUnavailable, "the actor system has stopped");
  if (!options.name.empty() && !names_.emplace(cell->name(), cell.get()).second) {
    return Status(StatusCode::kAlreadyExists, "there is already an actor named " + Quoted(options.name));
  }
  cells_.push_back(*cell);
  intrusive_ptr_add_ref(cell.get());
  const auto begin = [](Actor& started) { started.Begin(); };
  const Mailbox::Receipt receipt = cell->mailbox().Push(*new OneWayMessage<Actor, decltype(begin)>(begin));
  lock.unlock();
  Cell::Honour(cell.get(), receipt);
  return cell;
}

Result<boost::intrusive_ptr<Cell>> Directory::Find(std::string_view name, absl::FunctionRef<bool(Actor&)> has_type) {
  const std::lock_guard lock(mutex_);
  const auto found = names_.find(name);
  if (found == names_.end()) return Status(StatusCode::kNotFound, "there is no actor named " + Quoted(name));
  if (!has_type(found->second->actor())) {
    return Status(StatusCode::kInvalidArgument, "the actor named " + Quoted(name) + " is of another type");
  }
  return boost::intrusive_ptr<Cell>(found->second);
}

size_t Directory::size() {
  const std::lock_guard lock(mutex_);
  return cells_.size();
}

Future<> Directory::StopAll() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  if (cells_.empty()) return MakeReadyFuture();
  for (Cell& cell : cells_) cell.Interrupt();
  return when_empty_.emplace_back().GetFuture();
}

void Directory::ReleaseName(const Cell& cell) {
  if (cell.name().empty()) return;
  const std::lock_guard lock(mutex_);
  names_.erase(cell.name());
}

boost::intrusive_ptr<Cell> Directory::Remove(Cell& cell) {
  std::vector<Promise<>> waiting;
  {
    const std::lock_guard lock(mutex_);
    cells_.erase(cells_.iterator_to(cell));
    if (cells_.empty()) waiting.swap(when_empty_);
  }
  for (Promise<>& promise : waiting) promise.SetValue();
  return {&cell, /*add_ref=*/false};
}

}  // namespace trpc::internal
