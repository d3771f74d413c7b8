#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "trpc/codec/codec.h"
#include "trpc/ctl/bench_connection.h"
#include "trpc/ctl/bench_options.h"
#include "trpc/ctl/bench_report.h"

namespace trpc::internal {

// One thread's share of a run. It drives a protocol's client codec from an epoll loop of its own, so that the
// generator costs less than any server and its figures owe nothing to the runtime being measured.
//
// Every call that falls due ends once: with its reply, at its timeout, or with its connection. At a fixed rate, calls
// that find no connection with room wait as a mere count, with their clocks running.
class BenchLoop {
 public:
  // This is thread `index` of options.threads.
  BenchLoop(const BenchOptions& options, uint32_t index);

  Status Connect(std::span<const Address> addresses);
  // Ends early, leaving the calls in flight uncounted, when `interrupted` is set.
  BenchReport Run(TimePoint start, const std::atomic<bool>& interrupted);

  // For any thread to watch.
  uint64_t succeeded() const { return succeeded_.load(std::memory_order_relaxed); }
  uint64_t failed() const { return failed_.load(std::memory_order_relaxed); }

 private:
  bool paced() const { return options_.rate != 0; }
  // At a fixed rate: when this thread's call number `call` is due, and how many of its calls are due before `time`.
  TimePoint DueTime(uint64_t call) const;
  uint64_t CallsDueBefore(TimePoint time) const;

  bool HasWork(TimePoint now) const;
  void StartDueCalls(TimePoint now);
  void Refill(BenchConnection& connection, TimePoint now);
  void StartCall(BenchConnection& connection, TimePoint due);
  void Flush(BenchConnection& connection);
  // Returns whether anything happened.
  bool Poll(Duration wait);
  void ReadReplies(BenchConnection& connection);
  void ExpireCalls(TimePoint now);
  void Lose(BenchConnection& connection, const Status& cause);
  Status Watch(BenchConnection& connection, int operation);

  const BenchOptions& options_;
  const uint32_t index_;
  const FrameHead request_;
  // A copy, so that threads share no reference count.
  const Buffer body_;
  const Status timed_out_;
  Descriptor epoll_;
  std::vector<BenchConnection> connections_;
  std::vector<BenchConnection*> unflushed_;
  Frame frame_;
  TimePoint start_;
  TimePoint end_;
  TimePoint last_success_;
  uint64_t in_flight_ = 0;
  uint64_t next_call_ = 0;
  size_t next_connection_ = 0;
  BenchReport report_;
  std::atomic<uint64_t> succeeded_ = 0;
  std::atomic<uint64_t> failed_ = 0;
};

}  // namespace trpc::internal
