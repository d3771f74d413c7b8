#include "trpc/runtime/internal/poller.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <tuple>

#include "trpc/runtime/internal/last_error.h"

namespace trpc::internal {
namespace {

constexpr uint32_t kInputEvents = EPOLLIN | EPOLLRDHUP | EPOLLET;

uint32_t ToIoEvents(uint32_t events) {
  uint32_t bits = (events & EPOLLIN) != 0 ? uint32_t{kReadable} : 0;
  if ((events & EPOLLOUT) != 0) bits |= kWritable;
  if ((events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0) bits |= kReadable | kWritable | kHangup;
  return bits;
}

}  // namespace

Result<std::unique_ptr<Poller>> Poller::Create() {
  Descriptor epoll(epoll_create1(EPOLL_CLOEXEC));
  Descriptor wake(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  Descriptor timer(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
  if (!epoll.valid() || !wake.valid() || !timer.valid()) {
    return Status::FromErrno(StatusCode::kResourceExhausted, "create a poller", LastError());
  }
  std::unique_ptr<Poller> poller(new Poller(std::move(epoll), std::move(wake), std::move(timer)));
  Status status = poller->Control(EPOLL_CTL_ADD, poller->wake_.get(), kInputEvents, &poller->wake_);
  if (status.ok()) status = poller->Control(EPOLL_CTL_ADD, poller->timers_->descriptor(), kInputEvents, nullptr);
  if (!status.ok()) return status;
  return poller;
}

Poller::Poller(Descriptor epoll, Descriptor wake, Descriptor timer)
    : epoll_(std::move(epoll)), wake_(std::move(wake)), timers_(std::make_shared<TimerQueue>(std::move(timer))) {}

Status Poller::Watch(int descriptor, IoSlot& slot) { return Control(EPOLL_CTL_ADD, descriptor, kInputEvents, &slot); }

Status Poller::WatchWritable(int descriptor, IoSlot& slot) {
  return Control(EPOLL_CTL_MOD, descriptor, kInputEvents | EPOLLOUT, &slot);
}

Status Poller::Control(int operation, int descriptor, uint32_t events, void* owner) {
  epoll_event event{.events = events, .data = {.ptr = owner}};
  if (epoll_ctl(epoll_.get(), operation, descriptor, &event) == 0) return {};
  return Status::FromErrno(StatusCode::kResourceExhausted, "epoll_ctl", LastError());
}

Poller::News Poller::Wait(std::span<epoll_event> scratch, TimePoint deadline) {
  if (deadline == kNever) return Collect(scratch, -1);
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - CoarseNow());
  return Collect(scratch, std::max(static_cast<int>(left.count()), 1));
}

Poller::News Poller::Collect(std::span<epoll_event> scratch, int timeout_ms) {
  const int count = epoll_wait(epoll_.get(), scratch.data(), static_cast<int>(scratch.size()), timeout_ms);
  News news;
  for (const epoll_event& event : scratch.first(std::max(count, 0))) {
    void* owner = event.data.ptr;
    if (owner == nullptr) {
      news.timers_due = true;
    } else if (owner == &wake_) {
      news.woken = true;
    } else if (auto* slot = static_cast<IoSlot*>(owner); slot->Claim(ToIoEvents(event.events))) {
      news.claimed.Push(*slot);
    }
  }
  return news;
}

// Every write is an edge, so the counter needs no reading.
void Poller::WakeOne() { eventfd_write(wake_.get(), 1); }

void Poller::WakeAll() {
  std::ignore = Control(EPOLL_CTL_MOD, wake_.get(), EPOLLIN, &wake_);
  WakeOne();
}

IoSlot& Poller::TakeSlot(Group& group) {
  const std::lock_guard lock(mutex_);
  if (free_slots_.empty()) return slots_.emplace_back(group);
  IoSlot& slot = *free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void Poller::ReturnSlot(IoSlot& slot) {
  const std::lock_guard lock(mutex_);
  free_slots_.push_back(&slot);
}

}  // namespace trpc::internal
