#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "trpc/ctl/load/calls.h"
#include "trpc/ctl/load/connection.h"
#include "trpc/ctl/load/mix.h"
#include "trpc/ctl/load/plan.h"
#include "trpc/ctl/load/tally.h"

namespace trpc::ctl {

// The length of each of Tally::intervals.
Duration IntervalOf(const LoadPlan& plan);

// One thread's share of a run. It drives a protocol's client codec from an epoll loop of its own, so that the
// generator costs less than any server and its figures owe nothing to the runtime being measured.
//
// Every call that falls due ends once: with its reply, at its timeout, or with its connection. At a fixed rate, calls
// that find no connection with room wait as a mere count, with their clocks running.
class Loop {
 public:
  // This is thread `index` of plan.threads. At a `rate` of 0, each reply is followed by a new call.
  Loop(const LoadPlan& plan, uint32_t rate, uint32_t index);

  Status Connect(const Route& route);
  // The warm-up begins at `begin`. Ends early, leaving the calls in flight uncounted, when `interrupted` is set.
  Tally Run(TimePoint begin, const std::atomic<bool>& interrupted);

  // For any thread to watch.
  uint64_t succeeded() const { return succeeded_.load(std::memory_order_relaxed); }
  uint64_t failed() const { return failed_.load(std::memory_order_relaxed); }

 private:
  struct Link {
    Connection connection;
    Calls calls;
    // The streams that have both messages and window, and some that have since ended.
    std::vector<uint32_t> writers{};
    TimePoint reopened{};
    bool watches_output = false;
    bool unflushed = false;
  };

  bool paced() const { return rate_ != 0; }
  // At a fixed rate: when this thread's call number `call` is due, and how many of its calls are due before `time`.
  TimePoint DueTime(uint64_t call) const;
  uint64_t CallsDueBefore(TimePoint time) const;
  bool HasWork() const;
  static bool HasRoom(const Link& link);

  void StartDueCalls();
  void StartCall(Link& link, TimePoint due);
  // Returns whether anything happened.
  bool Poll(Duration wait);
  void OnEvent(Link& link, bool readable);
  void Serve(Link& link);
  Status TakeFrames(Link& link);
  void ExpireCalls();

  // In loop_streams.cc.
  void OnStreamFrame(Link& link, Call& call);
  void WriteStreams(Link& link);
  // Encodes the frame that `frame_` has been readied for. A failure ends the call.
  bool Say(Link& link, Call& call, Frame::Kind kind);

  void Succeed(Link& link, Call& call);
  void Fail(Link& link, Call& call, const Status& cause);
  // Tells the server that no more is wanted of the call.
  void GiveUp(Link& link, const Call& call);
  // Gives up, and fails.
  void Abandon(Link& link, Call& call, const Status& cause);
  // The calls that are due before number `end`, and have not been started.
  void FailUnstarted(uint64_t end, const Status& cause);
  // Whether a call that ends now is past the warm-up.
  bool Counted(TimePoint due) const { return (paced() ? due : now_) >= start_; }
  void CountFailure(uint32_t kind, const Status& cause);
  Counts& ThisInterval();

  void Drop(Link& link, const Status& cause);
  void Reopen(Link& link);
  Status Watch(Link& link, int operation);

  const LoadPlan& plan_;
  const uint32_t rate_;
  const uint32_t index_;
  const Status timed_out_;
  Mix mix_;
  internal::Descriptor epoll_;
  std::vector<Link> links_;
  std::vector<Link*> unflushed_;
  Frame frame_;

  // The clock's last reading. The warm-up lasts from `begin_` to `start_`, and calls are started until `end_`.
  TimePoint now_;
  TimePoint begin_;
  TimePoint start_;
  TimePoint end_;
  TimePoint last_success_;
  // When a call that was due last found no room.
  TimePoint last_held_;
  TimePoint interval_end_;
  Duration idle_{};
  uint64_t in_flight_ = 0;
  uint64_t next_call_ = 0;
  size_t next_link_ = 0;
  Tally tally_;
  std::atomic<uint64_t> succeeded_ = 0;
  std::atomic<uint64_t> failed_ = 0;
};

}  // namespace trpc::ctl
