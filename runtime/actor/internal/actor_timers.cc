#include "trpc/runtime/actor/internal/actor_timers.h"

#include <absl/cleanup/cleanup.h>

#include <memory>
#include <tuple>
#include <utility>

#include "trpc/runtime/actor/internal/cell.h"

namespace trpc::internal {

// It is in exactly one place: the timer queue, the mailbox's line, the mailbox, or Deliver(). From the first two it can
// be taken back. In the others it is marked as cancelled and disposes of itself.
class ActorTimers::Entry final : public Message, private Alarm, private RoomWaiter {
 public:
  Entry(ActorTimers& owner, TimerId id, TimePoint due, Duration period, absl::AnyInvocable<void()> callback)
      : RoomWaiter(itself_),
        owner_(owner),
        queue_(owner.cell_.timers()),
        id_(id),
        period_(period),
        due_(due),
        callback_(std::move(callback)) {}

  void Arm() { queue_->Set(*this, due_); }

  void Cancel() {
    cancelled_ = true;
    if (queue_->Cancel(*this) || owner_.cell_.mailbox().CancelWait(*this)) delete this;
  }

 private:
  TimePoint Fire(TimePoint /*now*/) override {
    Cell* cell = &owner_.cell_;
    std::ignore = itself_.Push(*this);
    Cell::Honour(cell, cell->mailbox().Push(itself_, this), nullptr);
    return kNever;
  }

  void OnRoom() noexcept override {}

  void Deliver(Actor& /*actor*/) override {
    const absl::Cleanup after = [this] { RearmOrEnd(); };
    if (cancelled_) return;
    if (!periodic()) owner_.entries_.erase(id_);
    callback_();
  }

  void RearmOrEnd() {
    if (cancelled_ || !periodic()) {
      delete this;
      return;
    }
    const TimePoint now = Clock::now();
    due_ = After(period_ - ((now - due_) % period_), now);
    Arm();
  }

  bool periodic() const { return period_ != Duration::zero(); }

  ActorTimers& owner_;
  const std::shared_ptr<TimerQueue> queue_;
  const TimerId id_;
  const Duration period_;
  TimePoint due_;
  absl::AnyInvocable<void()> callback_;
  Mailbox itself_{1};
  bool cancelled_ = false;
};

ActorTimers::~ActorTimers() {
  for (const auto& [id, entry] : entries_) entry->Cancel();
}

TimerId ActorTimers::Start(Duration delay, Duration period, absl::AnyInvocable<void()> callback) {
  const TimerId id{++last_id_};
  auto* entry = new Entry(*this, id, After(delay), period, std::move(callback));
  entries_.emplace(id, entry);
  entry->Arm();
  return id;
}

bool ActorTimers::Cancel(TimerId id) {
  const auto node = entries_.extract(id);
  if (node) node.mapped()->Cancel();
  return !node.empty();
}

}  // namespace trpc::internal
