#include "trpc/ctl/bench_loop.h"

#include <sys/epoll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/ctl/bench_echo_codec.h"

namespace trpc::internal {
namespace {

using namespace std::chrono_literals;

constexpr double kNanosecondsPerSecond = 1e9;
// The size of replies is the user's business.
constexpr CodecOptions kCodecOptions{.max_frame_size = INT32_MAX};

// "package.Service" of "/package.Service/Method".
std::string_view ServiceOf(std::string_view method) {
  if (method.starts_with('/')) method.remove_prefix(1);
  return method.substr(0, method.find('/'));
}

std::unique_ptr<Codec> NewCodec(const BenchOptions& options) {
  std::unique_ptr<Codec> codec = options.protocol->NewClientCodec(kCodecOptions);
  if (!options.protocol->exchanges_messages()) return codec;
  return std::make_unique<BenchEchoCodec>(std::move(codec), options.method);
}

bool HasRoom(const BenchConnection& connection) {
  return connection.socket.valid() && !connection.blocked && !connection.calls.full();
}

}  // namespace

BenchLoop::BenchLoop(const BenchOptions& options, uint32_t index)
    : options_(options),
      index_(index),
      request_{.timeout = std::chrono::ceil<std::chrono::milliseconds>(options.timeout),
               .method = options.method,
               .caller = "trpcctl",
               .callee = ServiceOf(options.method)},
      body_(options.body.ToString()),
      timed_out_(
          Status(StatusCode::kDeadlineExceeded, "no reply within --timeout").WithWireCode(wire_code::kClientTimeout)) {}

Status BenchLoop::Connect(std::span<const Address> addresses) {
  epoll_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll_.valid()) return Status::FromErrno(StatusCode::kResourceExhausted, "epoll_create1", errno);
  // Epoll keeps their addresses.
  connections_.reserve(options_.connections / options_.threads + 1);
  for (uint32_t i = index_; i < options_.connections; i += options_.threads) {
    Result<Descriptor> socket = BenchConnection::Connect(addresses, options_.timeout);
    if (!socket.ok()) return std::move(socket).status();
    connections_.push_back({*std::move(socket), NewCodec(options_), BenchCalls(options_.in_flight)});
    if (Status status = Watch(connections_.back(), EPOLL_CTL_ADD); !status.ok()) return status;
  }
  return {};
}

BenchReport BenchLoop::Run(TimePoint start, const std::atomic<bool>& interrupted) {
  // By default a sleep may overrun by 50 us, which would count as latency.
  prctl(PR_SET_TIMERSLACK, 1UL);
  start_ = last_success_ = start;
  end_ = start + options_.duration;
  const Duration tick = std::clamp<Duration>(options_.timeout / 8, 1ms, 100ms);
  TimePoint next_tick = start;
  TimePoint spin_until = start;
  TimePoint now = Clock::now();
  for (bool active = true; HasWork(now) && !interrupted.load(std::memory_order_relaxed); now = Clock::now()) {
    if (now >= next_tick) {
      next_tick = now + tick;
      ExpireCalls(now);
    }
    TimePoint wake = now < end_ ? std::min(next_tick, end_) : next_tick;
    if (paced()) {
      StartDueCalls(now);
      // A call that is already due waits for room, and so for an event.
      if (now < end_ && next_call_ == CallsDueBefore(now)) wake = std::min(wake, DueTime(next_call_));
      now = Clock::now();
    } else {
      // A server pays for each time it has to wake the generator.
      if (active) spin_until = now + options_.spin;
      if (now < spin_until) wake = now;
    }
    active = Poll(std::max(wake - now, Duration()));
    succeeded_.store(report_.latencies.count(), std::memory_order_relaxed);
    failed_.store(report_.failed, std::memory_order_relaxed);
  }
  if (paced() && report_.connections_lost == connections_.size()) {
    report_.AddErrors({StatusCode::kUnavailable, "no connection was left"},
                      std::max(CallsDueBefore(now), next_call_) - next_call_);
  }
  report_.elapsed = std::max(std::min(now, end_), last_success_) - start;
  return std::move(report_);
}

TimePoint BenchLoop::DueTime(uint64_t call) const {
  const auto turn = static_cast<double>(call * options_.threads + index_);
  return start_ + std::chrono::nanoseconds(static_cast<int64_t>(turn * kNanosecondsPerSecond / options_.rate));
}

uint64_t BenchLoop::CallsDueBefore(TimePoint time) const {
  const std::chrono::duration<double, std::nano> span = std::min(time, end_) - start_;
  const double turns = span.count() * options_.rate / kNanosecondsPerSecond;
  return static_cast<uint64_t>(std::max(std::ceil((turns - index_) / options_.threads), 0.0));
}

bool BenchLoop::HasWork(TimePoint now) const {
  if (report_.connections_lost == connections_.size()) return false;
  return now < end_ || in_flight_ != 0 || (paced() && next_call_ < CallsDueBefore(end_));
}

void BenchLoop::StartDueCalls(TimePoint now) {
  if (const uint64_t expired = CallsDueBefore(now - options_.timeout); expired > next_call_) {
    report_.AddErrors(timed_out_, expired - next_call_);
    next_call_ = expired;
  }
  const uint64_t due = CallsDueBefore(now);
  for (size_t refusals = 0; next_call_ < due && refusals < connections_.size();) {
    BenchConnection& connection = connections_[next_connection_];
    next_connection_ = (next_connection_ + 1) % connections_.size();
    if (!HasRoom(connection)) {
      ++refusals;
      continue;
    }
    refusals = 0;
    if (connection.output.empty()) unflushed_.push_back(&connection);
    StartCall(connection, DueTime(next_call_++));
  }
  for (BenchConnection* connection : unflushed_) Flush(*connection);
  unflushed_.clear();
}

// Sends what is waiting, and without a fixed rate first tops the connection up with calls.
void BenchLoop::Refill(BenchConnection& connection, TimePoint now) {
  while (!paced() && now < end_ && HasRoom(connection)) StartCall(connection, now);
  Flush(connection);
}

void BenchLoop::StartCall(BenchConnection& connection, TimePoint due) {
  frame_.Clear();
  static_cast<FrameHead&>(frame_) = request_;
  frame_.id = connection.calls.Add(due);
  frame_.body.Link(body_);
  ++in_flight_;
  // All calls are alike, so the next one would fail too.
  if (const Status status = connection.codec->Encode(frame_, connection.output); !status.ok()) Lose(connection, status);
}

void BenchLoop::Flush(BenchConnection& connection) {
  if (!connection.socket.valid()) return;
  connection.codec->Flush(connection.output);
  Status status = connection.Send();
  if (status.ok() && connection.blocked == connection.output.empty()) {
    connection.blocked = !connection.blocked;
    status = Watch(connection, EPOLL_CTL_MOD);
  }
  if (!status.ok()) Lose(connection, status);
}

bool BenchLoop::Poll(Duration wait) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(wait);
  const timespec limit{.tv_sec = seconds.count(), .tv_nsec = std::chrono::nanoseconds(wait - seconds).count()};
  std::array<epoll_event, 256> events;
  const int count = epoll_pwait2(epoll_.get(), events.data(), events.size(), &limit, nullptr);
  if (count < 0 && errno != EINTR) {
    const Status status = Status::FromErrno(StatusCode::kInternal, "epoll_pwait2", errno);
    for (BenchConnection& connection : connections_) Lose(connection, status);
  }
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    BenchConnection& connection = *static_cast<BenchConnection*>(event.data.ptr);
    if ((event.events & EPOLLOUT) != 0) Flush(connection);
    if ((event.events & ~EPOLLOUT) != 0 && connection.socket.valid()) {
      ReadReplies(connection);
    } else {
      Refill(connection, Clock::now());
    }
  }
  return count > 0;
}

void BenchLoop::ReadReplies(BenchConnection& connection) {
  if (const Status status = connection.Receive(); !status.ok()) {
    Lose(connection, status);
    return;
  }
  const TimePoint now = Clock::now();
  while (true) {
    frame_.Clear();
    const Result<bool> decoded = connection.codec->Decode(connection.input, frame_);
    if (!decoded.ok()) {
      Lose(connection, decoded.status());
      return;
    }
    if (!*decoded) break;
    const std::optional<TimePoint> due = connection.calls.Remove(frame_.id);
    if (!due) continue;
    --in_flight_;
    if (now - *due > options_.timeout) {
      report_.AddErrors(timed_out_, 1);
    } else if (!frame_.status.ok()) {
      report_.AddErrors(frame_.status, 1);
    } else {
      report_.latencies.Add(now - *due);
      last_success_ = now;
    }
  }
  Refill(connection, now);
}

// Also starts the first calls of a run without a fixed rate.
void BenchLoop::ExpireCalls(TimePoint now) {
  for (BenchConnection& connection : connections_) {
    const uint32_t expired = connection.calls.RemoveDueBefore(now - options_.timeout);
    in_flight_ -= expired;
    report_.AddErrors(timed_out_, expired);
    if (!paced() && HasRoom(connection)) Refill(connection, Clock::now());
  }
}

void BenchLoop::Lose(BenchConnection& connection, const Status& cause) {
  if (!connection.socket.valid()) return;
  const uint32_t calls = connection.calls.RemoveDueBefore(kNever);
  in_flight_ -= calls;
  report_.AddErrors(cause, calls);
  ++report_.connections_lost;
  connection.socket = {};
  connection.input.Clear();
  connection.output.Clear();
}

Status BenchLoop::Watch(BenchConnection& connection, int operation) {
  epoll_event event{.events = EPOLLIN | (connection.blocked ? uint32_t{EPOLLOUT} : 0U), .data = {.ptr = &connection}};
  if (epoll_ctl(epoll_.get(), operation, connection.socket.get(), &event) == 0) return {};
  return Status::FromErrno(StatusCode::kResourceExhausted, "epoll_ctl", errno);
}

}  // namespace trpc::internal
