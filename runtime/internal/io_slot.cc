#include "trpc/runtime/internal/io_slot.h"

#include "trpc/runtime/internal/group.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {

IoSlot& IoSlot::Open(Group& group, IoHandler& handler) {
  IoSlot& slot = group.poller()->TakeSlot(group);
  slot.handler_ = &handler;
  return slot;
}

void IoSlot::Queue(Lane lane) {
  Worker* worker = Worker::Current();
  if (worker != nullptr && (&worker->group() == &group_ || &worker->group() == &group_.handlers())) {
    worker->Push(lane, *this);
  } else {
    TaskList self(*this);
    group_.Post(self, worker);
  }
}

void IoSlot::Run() noexcept {
  handler_->OnEvents(state_.exchange(kClaimed) & ~kClaimed);
  if (handler_ == nullptr) {
    group_.poller()->ReturnSlot(*this);
    return;
  }
  // With news that came meanwhile it goes to the back, so that one busy socket cannot keep the worker.
  if (uint32_t quiet = kClaimed; !state_.compare_exchange_strong(quiet, 0)) Queue(Lane::kInput);
}

}  // namespace trpc::internal
