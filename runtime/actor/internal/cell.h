#pragma once

// What the runtime keeps for one actor: its mailbox, and what it has under way. The directory holds a reference until
// the actor has stopped, so a cell whose mailbox is awake is alive. Only the mailbox's consumer touches the actor.

#include <atomic>
#include <boost/intrusive/list_hook.hpp>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <string_view>

#include "trpc/runtime/actor/actor.h"
#include "trpc/runtime/actor/internal/mailbox.h"
#include "trpc/runtime/actor/internal/message.h"
#include "trpc/runtime/actor/internal/scheduler.h"
#include "trpc/runtime/actor/options.h"

namespace trpc::internal {

class ActorTimers;
class Directory;
class PendingQueues;
class Waiter;

class Cell final : public Runnable, public boost::intrusive::list_base_hook<> {
 public:
  Cell(std::shared_ptr<Directory> directory, std::unique_ptr<Actor> actor, const ActorOptions& options);
  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) = delete;
  ~Cell();

  static Status Stopped();

  // From any thread.

  // Takes the message, and discards it if this fails. Waits for room until `deadline`, or not at all for kNoWait.
  Status Send(Message& message, TimePoint deadline);
  // Schedules the actor if that is what the receipt asks for. If not, the cell may be gone by now.
  static void Honour(Cell* cell, Mailbox::Receipt receipt, const Shift* current = Shift::Current()) {
    if (receipt.woke) cell->scheduler_.Wake(*cell, current);
  }
  // Stops the actor after the message that it is handling.
  void Interrupt();
  // Parks a sender that waits for room here. Fails at the deadline, or if the actor seems stuck.
  Status ParkSender(Waiter& waiter, TimePoint deadline) const;

  Mailbox& mailbox() { return mailbox_; }
  Scheduler& scheduler() { return scheduler_; }
  const Directory& directory() const { return *directory_; }
  // The caller's own, if it is on a runtime's thread.
  const std::shared_ptr<TimerQueue>& timers() const;
  // Empty for an actor without one.
  std::string_view name() const { return name_ ? std::string_view(*name_) : std::string_view(); }
  // Valid while the actor is listed under its name.
  Actor& actor() { return *actor_; }

  // From the actor's handlers.

  ActorTimers& actor_timers();
  // Waits until other actors' mailboxes have taken all of this one's pending messages.
  void FlushPending();
  // Stops the actor after this message, then discards `request`.
  void StopFor(Message& request);

 private:
  friend class Directory;
  friend void intrusive_ptr_add_ref(Cell* cell);
  friend void intrusive_ptr_release(Cell* cell);

  bool Serve(Shift& shift) noexcept override;
  void Finish(Shift& shift);
  void Report(const std::exception_ptr& exception) const;
  Status SendAsTask(Message& message, TimePoint deadline, const Shift* shift);
  Status SendPending(Cell& receiver, Message& message, TimePoint deadline, const Shift* shift);

  Mailbox mailbox_;
  Scheduler& scheduler_;
  std::unique_ptr<Actor> actor_;
  // Each of these three is null unless needed.
  std::unique_ptr<PendingQueues> pending_;
  std::unique_ptr<ActorTimers> timers_;
  const std::unique_ptr<const std::string> name_;
  Message* stop_request_ = nullptr;
  const std::shared_ptr<Directory> directory_;
  const uint32_t pending_limit_;
  std::atomic<uint32_t> references_ = 0;
};

}  // namespace trpc::internal
