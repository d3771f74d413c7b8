#include "trpc/ctl/load/loop.h"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <utility>

#include "trpc/codec/http/internal/headers.h"
#include "trpc/codec/internal/decimal.h"
#include "trpc/codec/wire_code.h"
#include "trpc/ctl/text.h"

namespace trpc::ctl {
namespace {

using namespace std::chrono_literals;

constexpr double kNanosecondsPerSecond = 1e9;

Status StatusOfPlainReply(const Frame& reply) {
  const std::string_view text = reply.metadata.Find(internal::kStatusKey).value_or("");
  const int code = internal::ParseDecimal<int>(text).value_or(0);
  return code < 400 ? Status() : Status::Application(code, fmt::format("HTTP status {}", code));
}

}  // namespace

Duration IntervalOf(const LoadPlan& plan) {
  return std::min<Duration>(plan.duration, std::max<Duration>(plan.duration / 100, 50ms));
}

Loop::Loop(const LoadPlan& plan, uint32_t rate, uint32_t index)
    : plan_(plan),
      rate_(rate),
      index_(index),
      timed_out_(
          Status(StatusCode::kDeadlineExceeded, "no reply within --timeout").WithWireCode(wire_code::kClientTimeout)),
      mix_(plan, index),
      tally_{.kinds = std::vector<Counts>(plan.kinds.size())} {}

Status Loop::Connect(const Route& route) {
  epoll_ = internal::Descriptor(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll_.valid()) return Status::FromErrno(StatusCode::kResourceExhausted, "epoll_create1", errno);
  // Epoll keeps their addresses.
  links_.reserve(plan_.connections / plan_.threads + 1);
  for (uint32_t i = index_; i < plan_.connections; i += plan_.threads) {
    links_.push_back({Connection(route, /*echoes=*/true), Calls(plan_.InFlightAt(rate_))});
    Status status = links_.back().connection.OpenAndWait();
    // A server gives a protocol's greeting little time.
    if (status.ok()) status = links_.back().connection.Send();
    if (status.ok()) status = Watch(links_.back(), EPOLL_CTL_ADD);
    if (!status.ok()) return status;
  }
  return {};
}

Tally Loop::Run(TimePoint begin, const std::atomic<bool>& interrupted) {
  // By default a sleep may overrun by 50 us, which would count as latency.
  prctl(PR_SET_TIMERSLACK, 1UL);
  begin_ = begin;
  start_ = last_success_ = begin + plan_.warmup;
  end_ = start_ + plan_.duration;
  const Duration tick = std::clamp<Duration>(plan_.target.timeout / 8, 1ms, 100ms);
  TimePoint next_tick = begin;
  TimePoint spin_until = begin;
  bool active = true;
  for (now_ = Clock::now(); HasWork() && !interrupted.load(std::memory_order_relaxed); now_ = Clock::now()) {
    if (now_ >= next_tick) {
      next_tick = now_ + tick;
      ExpireCalls();
    }
    TimePoint wake = now_ < end_ ? std::min(next_tick, end_) : next_tick;
    if (paced()) {
      StartDueCalls();
      // A call that is already due waits for room, and so for an event.
      if (now_ < end_ && next_call_ == CallsDueBefore(now_)) wake = std::min(wake, DueTime(next_call_));
      now_ = Clock::now();
    } else {
      // A server pays for each time it has to wake the generator.
      if (active) spin_until = now_ + plan_.spin;
      if (now_ < spin_until) wake = now_;
    }
    active = HasWork() && Poll(std::max(wake - now_, Duration()));
  }
  if (paced() && tally_.connections_lost == links_.size()) {
    FailUnstarted(CallsDueBefore(now_), {StatusCode::kUnavailable, "no connection was left"});
  }
  const Duration loaded = std::min(now_, end_) - start_;
  tally_.elapsed = std::max(loaded, last_success_ - start_);
  tally_.busy = loaded > Duration() ? std::max(1 - Seconds(idle_) / Seconds(loaded), 0.0) : 0;
  return std::move(tally_);
}

TimePoint Loop::DueTime(uint64_t call) const {
  const auto turn = static_cast<double>(call * plan_.threads + index_);
  return begin_ + std::chrono::nanoseconds(static_cast<int64_t>(turn * kNanosecondsPerSecond / rate_));
}

uint64_t Loop::CallsDueBefore(TimePoint time) const {
  const std::chrono::duration<double, std::nano> span = std::min(time, end_) - begin_;
  const double turns = span.count() * rate_ / kNanosecondsPerSecond;
  return static_cast<uint64_t>(std::max(std::ceil((turns - index_) / plan_.threads), 0.0));
}

bool Loop::HasWork() const {
  if (tally_.connections_lost == links_.size()) return false;
  return now_ < end_ || in_flight_ != 0 || (paced() && next_call_ < CallsDueBefore(end_));
}

bool Loop::HasRoom(const Link& link) {
  const Connection& connection = link.connection;
  return connection.established() && !connection.blocked() && !link.calls.full() && !connection.state().full &&
         !connection.state().retiring;
}

void Loop::StartDueCalls() {
  FailUnstarted(CallsDueBefore(now_ - plan_.target.timeout), timed_out_);
  const uint64_t due_calls = CallsDueBefore(now_);
  for (size_t refusals = 0; next_call_ < due_calls && refusals < links_.size();) {
    Link& link = links_[next_link_];
    next_link_ = (next_link_ + 1) % links_.size();
    if (!HasRoom(link)) {
      ++refusals;
      continue;
    }
    refusals = 0;
    if (!std::exchange(link.unflushed, true)) unflushed_.push_back(&link);
    const TimePoint due = DueTime(next_call_++);
    if (Counted(due) && due <= last_held_) ++tally_.held_back;
    if (Counted(due) && due > last_held_) tally_.lateness.Add(now_ - due);
    StartCall(link, due);
  }
  if (next_call_ < due_calls) last_held_ = now_;
  for (Link* link : unflushed_) {
    link->unflushed = false;
    Serve(*link);
  }
  unflushed_.clear();
}

void Loop::StartCall(Link& link, TimePoint due) {
  Call& call = link.calls.Add(due, mix_.NextKind());
  const CallKind& kind = plan_.kinds[call.kind];
  ++in_flight_;
  frame_.Clear();
  static_cast<FrameHead&>(frame_) = mix_.head(call.kind);
  frame_.id = call.id;
  if (!kind.metadata.empty()) frame_.metadata = kind.metadata;
  if (kind.shape == CallShape::kUnary) {
    frame_.body.Link(mix_.NextBody(call.kind));
  } else {
    call.unsent = kind.messages;
  }
  // The next call of this kind would fail too.
  if (const Status status = link.connection.Encode(frame_); !status.ok()) Drop(link, status);
}

bool Loop::Poll(Duration wait) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(wait);
  const timespec limit{.tv_sec = seconds.count(), .tv_nsec = std::chrono::nanoseconds(wait - seconds).count()};
  std::array<epoll_event, 256> events;
  const int count = epoll_pwait2(epoll_.get(), events.data(), events.size(), &limit, nullptr);
  if (count < 0 && errno != EINTR) {
    const Status status = Status::FromErrno(StatusCode::kInternal, "epoll_pwait2", errno);
    for (Link& link : links_) Drop(link, status);
  }
  if (count <= 0 || wait > Duration()) idle_ += std::clamp(Clock::now(), start_, end_) - std::clamp(now_, start_, end_);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    OnEvent(*static_cast<Link*>(event.data.ptr), (event.events & ~EPOLLOUT) != 0);
  }
  return count > 0;
}

void Loop::OnEvent(Link& link, bool readable) {
  Connection& connection = link.connection;
  if (connection.closed()) return;
  Status status;
  if (!connection.established()) {
    status = connection.Establish();
    if (status.ok() && !connection.established()) status = Watch(link, EPOLL_CTL_MOD);
  } else if (readable) {
    status = connection.Receive();
  }
  now_ = Clock::now();
  if (status.ok()) {
    Serve(link);
    return;
  }
  const bool was_established = connection.established();
  if (was_established) std::ignore = TakeFrames(link);
  if (was_established && connection.state().retiring) {
    link.calls.ForEachDueBefore(kNever, [&](Call& call) { Fail(link, call, status); });
    Reopen(link);
  } else {
    Drop(link, status);
  }
}

// Takes the frames that have come, without a fixed rate tops the connection up with calls, and sends.
void Loop::Serve(Link& link) {
  Connection& connection = link.connection;
  for (bool again = connection.established(); again;) {
    Status status = TakeFrames(link);
    // Or a socket that takes all that was waiting would leave the connection with no calls and no event.
    if (status.ok() && connection.blocked()) status = connection.Send();
    while (status.ok() && !paced() && now_ < end_ && HasRoom(link)) StartCall(link, now_);
    if (connection.closed()) return;
    if (!link.writers.empty()) WriteStreams(link);
    if (status.ok()) status = connection.Send();
    if (status.ok()) status = Watch(link, EPOLL_CTL_MOD);
    if (!status.ok()) Drop(link, status);
    again = status.ok() && connection.state().has_frames;
  }
  if (connection.established() && connection.state().retiring && link.calls.empty()) Reopen(link);
}

Status Loop::TakeFrames(Link& link) {
  while (true) {
    frame_.Clear();
    const Result<bool> decoded = link.connection.Decode(frame_);
    if (!decoded.ok() || !*decoded) return decoded.status();
    Call* const call = link.calls.Find(frame_.id);
    if (call == nullptr) continue;
    const CallKind& kind = plan_.kinds[call->kind];
    if (kind.plain_http && frame_.status.ok()) frame_.status = StatusOfPlainReply(frame_);
    if (kind.shape != CallShape::kUnary) {
      OnStreamFrame(link, *call);
    } else if (frame_.status.ok()) {
      Succeed(link, *call);
    } else {
      Fail(link, *call, frame_.status);
    }
  }
}

// Also starts the first calls of a run without a fixed rate.
void Loop::ExpireCalls() {
  const TimePoint too_old = now_ - plan_.target.timeout;
  for (Link& link : links_) {
    if (!link.connection.established()) {
      if (link.reopened < too_old) Drop(link, {StatusCode::kUnavailable, "cannot connect again within --timeout"});
      continue;
    }
    bool changed = !paced() && HasRoom(link);
    link.calls.ForEachDueBefore(too_old, [&](Call& call) {
      Abandon(link, call, timed_out_);
      changed = true;
    });
    if (!changed) continue;
    now_ = Clock::now();
    Serve(link);
  }
  uint64_t succeeded = 0;
  uint64_t failed = 0;
  for (const Counts& counts : tally_.kinds) {
    succeeded += counts.succeeded();
    failed += counts.failed;
  }
  succeeded_.store(succeeded, std::memory_order_relaxed);
  failed_.store(failed, std::memory_order_relaxed);
}

void Loop::Succeed(Link& link, Call& call) {
  const Duration latency = now_ - call.due;
  if (latency > plan_.target.timeout) {
    Fail(link, call, timed_out_);
    return;
  }
  if (Counted(call.due)) {
    tally_.kinds[call.kind].latencies.Add(latency);
    last_success_ = now_;
  }
  if (now_ >= start_) ThisInterval().latencies.Add(latency);
  link.calls.Remove(call);
  --in_flight_;
}

void Loop::Fail(Link& link, Call& call, const Status& cause) {
  // The loss of a connection lasts, and so counts even in the warm-up.
  if (Counted(call.due) || link.connection.closed()) CountFailure(call.kind, cause);
  link.calls.Remove(call);
  --in_flight_;
}

void Loop::GiveUp(Link& link, const Call& call) {
  Frame notice;
  notice.kind = plan_.kinds[call.kind].shape == CallShape::kUnary ? Frame::Kind::kCancel : Frame::Kind::kReset;
  notice.id = call.id;
  notice.status = {StatusCode::kCancelled, "the caller gave up"};
  std::ignore = link.connection.Encode(notice);
}

void Loop::Abandon(Link& link, Call& call, const Status& cause) {
  GiveUp(link, call);
  Fail(link, call, cause);
}

void Loop::FailUnstarted(uint64_t end, const Status& cause) {
  if (end <= next_call_) return;
  const uint64_t count = end - std::clamp(CallsDueBefore(start_), next_call_, end);
  next_call_ = end;
  if (count == 0) return;
  // There may be more than can be counted one by one, so they are dealt to the kinds in lots.
  for (uint64_t left = count, lot = 0; left != 0; left -= lot) {
    lot = std::min(left, count / 100 + 1);
    tally_.kinds[mix_.NextKind()].failed += lot;
  }
  tally_.held_back += count;
  tally_.errors.Add(cause, count);
  ThisInterval().failed += count;
}

void Loop::CountFailure(uint32_t kind, const Status& cause) {
  ++tally_.kinds[kind].failed;
  tally_.errors.Add(cause, 1);
  ++ThisInterval().failed;
}

Counts& Loop::ThisInterval() {
  if (now_ >= interval_end_) [[unlikely]] {
    const Duration length = IntervalOf(plan_);
    const int64_t count = std::max(now_ - start_, Duration()) / length + 1;
    tally_.intervals.resize(count);
    interval_end_ = start_ + count * length;
  }
  return tally_.intervals.back();
}

void Loop::Drop(Link& link, const Status& cause) {
  if (link.connection.closed()) return;
  link.connection.Close();
  link.calls.ForEachDueBefore(kNever, [&](Call& call) { Fail(link, call, cause); });
  ++tally_.connections_lost;
}

// For a connection that its protocol has ended in good order, as by HTTP's "Connection: close".
void Loop::Reopen(Link& link) {
  link.writers.clear();
  link.reopened = now_;
  Status status = link.connection.Reopen();
  if (!status.ok()) {
    ++tally_.connections_lost;
  } else if (status = Watch(link, EPOLL_CTL_ADD); !status.ok()) {
    Drop(link, status);
  }
}

Status Loop::Watch(Link& link, int operation) {
  const bool output = link.connection.blocked() || !link.writers.empty();
  if (std::exchange(link.watches_output, output) == output && operation == EPOLL_CTL_MOD) return {};
  epoll_event event{.events = EPOLLIN | (output ? uint32_t{EPOLLOUT} : 0U), .data = {.ptr = &link}};
  if (epoll_ctl(epoll_.get(), operation, link.connection.socket(), &event) == 0) return {};
  return Status::FromErrno(StatusCode::kResourceExhausted, "epoll_ctl", errno);
}

}  // namespace trpc::ctl
