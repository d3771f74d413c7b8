#pragma once

// One bound on what all of an App's server connections hold: input, requests, stream buffers and unsent output.
//
// A connection may hold as much as is still free. So n greedy ones settle at 1/(n+1) of the budget each, and leave as
// much again for whoever comes next. Past its share a connection neither reads nor starts handlers. Three things keep
// that from starving anyone or deadlocking:
// - The first kAllowance bytes of each connection are always its own, and are not counted.
// - A few connections at a time may overdraw, to finish a frame that is larger than their share.
//   Where messages interleave, what a connection has half received is cut back so that it stays within one frame of
//   where its overdraft began, and it keeps the overdraft until it is back there.
// - While memory is wanted, a connection that holds some and is waiting for its peer has little time to make progress.
//
// Streams, and output that waits for a window, may need more input before they free anything, so they never pause a
// connection. Past its share it takes no new calls instead, and when the budget is nearly spent the streams whose
// readers have fallen behind fail.

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/pool.h"

namespace trpc::internal {

class MemoryBudget {
 public:
  static constexpr size_t kAllowance = size_t{16} << 10;

  explicit MemoryBudget(size_t limit) : limit_(limit) {}

  size_t limit() const { return limit_; }
  size_t used() const { return used_.load(std::memory_order_relaxed); }
  // Whether over half is used. Until then a connection that holds less than its allowance has nothing to settle.
  bool tight() const { return tight_.load(std::memory_order_relaxed); }

  // What requests inflate to is counted at once, since no event on their connections follows. It may take half.
  bool may_inflate() const { return inflated_.load(std::memory_order_relaxed) < limit_ / 2; }
  void AddInflated(size_t size);
  void RemoveInflated(size_t size);

 private:
  friend class MemoryAccount;

  // `change` wraps around to subtract.
  void Add(size_t change);

  const size_t limit_;
  std::atomic<bool> tight_ = false;
  alignas(64) std::atomic<size_t> used_ = 0;
  // The connections that have input to read and may not, and the input that they already hold.
  std::atomic<uint32_t> paused_ = 0;
  std::atomic<size_t> paused_input_ = 0;
  std::atomic<uint32_t> overdrafts_ = 0;
  // Every compressed call reads it, and only the large ones write it.
  alignas(64) std::atomic<size_t> inflated_ = 0;
};

// One connection's part of the budget. Only for the holder of its claim.
class MemoryAccount : public Pooled {
 public:
  struct Holdings {
    size_t total() const { return input + calls + output + windowed_output + interactive; }

    // Read, and not yet part of a call.
    size_t input = 0;
    // What handlers will free.
    size_t calls = 0;
    // What the peer has to read.
    size_t output = 0;
    // What the peer has to grant a window for.
    size_t windowed_output = 0;
    // Unread messages of streams, and calls that may be waiting for more input.
    size_t interactive = 0;
    // The part of `input` that belongs to messages which arrive side by side, and the size that one may have.
    size_t interleaved = 0;
    size_t largest_message = 0;
    // Whether the socket has more, and whether `input` may hold whole frames.
    bool readable = false;
    bool undecoded = false;
  };

  explicit MemoryAccount(MemoryBudget& budget) : budget_(budget) {}
  MemoryAccount(const MemoryAccount&) = delete;
  MemoryAccount& operator=(const MemoryAccount&) = delete;
  ~MemoryAccount();

  // Records what the connection holds now, which decides all of the following.
  void Settle(const Holdings& holdings, TimePoint now);

  // The most that it should hold.
  size_t share() const { return share_; }
  bool may_receive() const { return may_receive_; }
  bool takes_calls() const { return takes_calls_; }
  bool streams_must_shrink() const { return streams_must_shrink_; }
  // The interleaved input that it may keep. It must drop the rest, and say how much that was.
  size_t most_interleaved() const { return most_interleaved_; }
  void NoteDropped(size_t bytes) { last_.input -= bytes; }
  // Whether it must close, because its peer keeps memory from others.
  bool evicted() const { return evicted_; }
  // When to settle again if nothing happens before, or kNever.
  TimePoint due() const { return due_; }

 private:
  void Charge(size_t bytes);
  void SetPaused(bool paused, size_t input);
  bool TakeOverdraft(const Holdings& holdings, TimePoint now);
  void ReviewOverdraft(const Holdings& holdings, bool needs_input, TimePoint now);
  void ReturnOverdraft();
  void WatchPeer(const Holdings& holdings, TimePoint now);

  MemoryBudget& budget_;
  size_t charged_ = 0;
  size_t share_ = MemoryBudget::kAllowance;
  size_t paused_input_ = 0;
  size_t most_interleaved_ = SIZE_MAX;
  size_t interleaved_before_overdraft_ = 0;
  TimePoint overdrawn_at_;
  TimePoint may_overdraw_at_;
  bool paused_ = false;
  bool overdrawn_ = false;
  bool may_receive_ = true;
  bool takes_calls_ = true;
  bool streams_must_shrink_ = false;
  bool evicted_ = false;
  bool overdue_ = false;
  Holdings last_;
  // How far its input and output have risen and fallen since its peer last made progress.
  size_t moved_ = 0;
  TimePoint progress_at_ = kNever;
  TimePoint due_ = kNever;
};

}  // namespace trpc::internal
