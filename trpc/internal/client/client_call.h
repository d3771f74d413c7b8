#pragma once

#include <algorithm>
#include <array>
#include <boost/intrusive/list_hook.hpp>
#include <boost/intrusive/set_hook.hpp>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>
#include <utility>

#include "trpc/call_options.h"
#include "trpc/codec/frame.h"
#include "trpc/internal/observe/observation.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/resume_point.h"
#include "trpc/runtime/internal/waiter.h"
#include "trpc/stub.h"

namespace trpc::internal {

class Backend;
class ClientConnection;
struct ClientObserver;
class Race;
class Stream;

// The time left as a request says it, where zero means no limit.
inline std::chrono::milliseconds WireTimeout(TimePoint deadline, TimePoint now) {
  using std::chrono::milliseconds;
  if (deadline == kNever) return {};
  return std::clamp(std::chrono::ceil<milliseconds>(deadline - now), milliseconds(1), milliseconds(UINT32_MAX));
}

// One outgoing call. The caller fills it and hands it to a connection. From then on only the holder of that
// connection's claim touches it, which is why a reply, a timeout, a cancellation and a close cannot end it twice.
struct ClientCall final : Task, PoolItem {
  struct Recycle {
    void operator()(ClientCall* call) const;
  };
  using Pointer = std::unique_ptr<ClientCall, Recycle>;
  static Pointer Take() { return Pointer(ObjectPool<ClientCall>::Take()); }

  // Gives it back to its caller, with the outcome in `frame`. Without a resume point, a future is completed on
  // `fallback`, or on this thread if that is null.
  void End(Executor* fallback);
  // Records a failure of this side's own.
  void Fail(Status status);
  // For a call that its caller does not wait for, whose method may then be gone.
  void KeepMethod() { frame.method = frame.text = frame.method; }
  // Has the request say how much of its time is left.
  void UpdateTimeout(TimePoint now) { frame.timeout = WireTimeout(deadline, now); }
  // Whether its sender has been told that it is queued, so that nothing short of a lost connection may drop it.
  bool promised() const { return frame.one_way && waiter == nullptr; }
  // Replaces the request with the reply.
  void TakeReply(Frame& reply) {
    frame.format = reply.format;
    frame.status = std::move(reply.status);
    frame.metadata = std::move(reply.metadata);
    if (!reply.trailers.empty()) frame.trailers = std::move(reply.trailers);
    frame.body = std::move(reply.body);
    frame.attachment = std::move(reply.attachment);
  }
  // For the caller, once it has ended: passes on the extras, and parses the body into `reply` if there is one.
  Status Conclude(google::protobuf::Message* reply);
  void BeginObserving(const std::shared_ptr<const ClientObserver>& client);
  void EndObserving();
  // Completes the future.
  void Run() noexcept override;

  // The request, and then the reply.
  Frame frame;
  TimePoint deadline = kNever;
  bool inherited_deadline = false;
  std::stop_token cancellation;
  ReplyExtras* extras = nullptr;
  size_t max_reply_size = 0;
  std::optional<bool> idempotent;
  Duration backup_delay{};

  // Its Place's. `course` means something only from the first time that it has a backend.
  struct Course {
    // The hash of its routing key, or 0.
    uint64_t key = 0;
    // The ids of the last backends, newest first.
    std::array<uint64_t, 4> tried{};
    // Attempts that cost no server any work, those of them that had no healthy backend to go to, and the others.
    uint32_t moves = 0;
    uint8_t last_resorts = 0;
    uint8_t retries = 0;
    bool may_have_run = false;
  };
  Backend* backend = nullptr;  // That which counts it, if any does.
  TimePoint started;           // Of this attempt.
  Course course;

  // Who is told: a waiter, a future, a stream, a race, or for a one-way call perhaps nobody.
  Waiter* waiter = nullptr;
  std::unique_ptr<AsyncReply> async_reply;
  ResumePoint resume;
  std::shared_ptr<Stream> stream;
  Race* race = nullptr;

  // Only while calls are measured.
  Observation observation;
  std::shared_ptr<const ClientObserver> observer;

  // The connection's.
  struct OnCancel {
    void operator()() const;
    ClientConnection* connection;
    ClientCall* call;
  };
  using ListHook = boost::intrusive::list_member_hook<>;
  using SetHook = boost::intrusive::set_member_hook<>;
  ClientCall* next_in_outbox = nullptr;
  size_t unsent_size = 0;
  ListHook unsent_hook;
  ListHook cancelled_hook;
  SetHook deadline_hook;
  std::optional<std::stop_callback<OnCancel>> on_cancel;

  friend bool operator<(const ClientCall& left, const ClientCall& right) { return left.deadline < right.deadline; }
};

// The failures that both a call's start and its connection report.
Status TimedOut(const ClientCall& call);
Status Cancelled();

}  // namespace trpc::internal
