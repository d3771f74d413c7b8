#pragma once

#include <sys/epoll.h>

#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/internal/io_slot.h"
#include "trpc/runtime/internal/timer_queue.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

// An epoll instance with its timers. Any number of threads may wait on it. It is edge-triggered, so the kernel wakes
// one of them for each event, and a socket that is claimed or paused needs no system call to keep it quiet.
class Poller {
 public:
  struct News {
    TaskList claimed;  // Slots that the caller must queue.
    bool woken = false;
    bool timers_due = false;
  };

  static Result<std::unique_ptr<Poller>> Create();

  // Reports input and hang-ups to the slot, until the descriptor is closed.
  Status Watch(int descriptor, IoSlot& slot);
  // Reports room to write as well. Asked for only when needed, since a Unix socket then reports every read by its peer.
  Status WatchWritable(int descriptor, IoSlot& slot);

  // `scratch` sets the most events taken at once.
  News Wait(std::span<epoll_event> scratch, TimePoint deadline);
  News Check(std::span<epoll_event> scratch) { return Collect(scratch, 0); }
  // Ends one wait, now or when next there is one.
  void WakeOne();
  // Ends every wait from now on.
  void WakeAll();

  const std::shared_ptr<TimerQueue>& timers() const { return timers_; }

  IoSlot& TakeSlot(Group& group);
  void ReturnSlot(IoSlot& slot);

 private:
  Poller(Descriptor epoll, Descriptor wake, Descriptor timer);
  Status Control(int operation, int descriptor, uint32_t events, void* owner);
  News Collect(std::span<epoll_event> scratch, int timeout_ms);

  const Descriptor epoll_;
  Descriptor wake_;
  const std::shared_ptr<TimerQueue> timers_;
  std::mutex mutex_;
  std::deque<IoSlot> slots_;
  std::vector<IoSlot*> free_slots_;
};

}  // namespace trpc::internal
