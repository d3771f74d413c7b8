#include "trpc/internal/overload/memory_budget.h"

#include <algorithm>
#include <utility>

namespace trpc::internal {
namespace {

using namespace std::chrono_literals;

constexpr size_t kAllowance = MemoryBudget::kAllowance;
constexpr uint32_t kMostOverdrafts = 4;
// While memory is wanted, a peer has this long to move kProgress bytes; far past the budget, it has kShortestStall.
constexpr size_t kProgress = size_t{64} << 10;
constexpr Duration kLongestStall = 2s;
constexpr Duration kShortestStall = 250ms;
// While others wait, a connection whose messages keep overlapping has this long to overdraw, and then stands back.
constexpr Duration kLongestTurn = 2s;
constexpr Duration kRestAfterTurn = 250ms;

size_t Distance(size_t left, size_t right) { return std::max(left, right) - std::min(left, right); }

}  // namespace

void MemoryBudget::Add(size_t change) {
  if (change != 0) used_.fetch_add(change, std::memory_order_relaxed);
  if (const bool tight = used() > limit_ / 2; tight != this->tight()) tight_ = tight;
}

void MemoryBudget::AddInflated(size_t size) {
  if (size < kAllowance) return;
  inflated_ += size;
  Add(size);
}

void MemoryBudget::RemoveInflated(size_t size) {
  if (size < kAllowance) return;
  inflated_ -= size;
  Add(0 - size);
}

MemoryAccount::~MemoryAccount() {
  Charge(0);
  SetPaused(false, 0);
  ReturnOverdraft();
}

void MemoryAccount::Settle(const Holdings& holdings, TimePoint now) {
  Charge(holdings.total() - holdings.total() % kAllowance);
  share_ = std::max(budget_.limit_ - std::min(budget_.used(), budget_.limit_), kAllowance);
  takes_calls_ = holdings.interactive + holdings.windowed_output < share_;
  streams_must_shrink_ = holdings.interactive >= share_ && share_ <= budget_.limit_ / 4;

  const size_t held = holdings.input + holdings.calls + holdings.output;
  // With nothing else to wait for, only more input can free its input.
  const bool needs_input = held >= share_ && !holdings.undecoded && held - holdings.input < kAllowance;
  most_interleaved_ = SIZE_MAX;
  if (overdrawn_) ReviewOverdraft(holdings, needs_input, now);
  may_receive_ = held < share_ || (needs_input && (overdrawn_ || (holdings.readable && TakeOverdraft(holdings, now))));
  SetPaused(!may_receive_ && (holdings.readable || holdings.undecoded), holdings.input);

  // Nothing announces that others have freed memory. The more that look for it, the less often each does.
  due_ = paused_ ? now + 2ms + budget_.paused_.load() * 50us : kNever;
  WatchPeer(holdings, now);
  last_ = holdings;
}

void MemoryAccount::Charge(size_t bytes) {
  const size_t before = std::exchange(charged_, bytes);
  budget_.Add(bytes - before);
}

void MemoryAccount::SetPaused(bool paused, size_t input) {
  if (paused != paused_) paused ? ++budget_.paused_ : --budget_.paused_;
  paused_ = paused;
  if (!paused) input = 0;
  if (input != paused_input_) budget_.paused_input_ += input - std::exchange(paused_input_, input);
}

bool MemoryAccount::TakeOverdraft(const Holdings& holdings, TimePoint now) {
  if (now < may_overdraw_at_) return false;
  // With the budget spent, it is better to wait for what will be freed anyway, unless that is little, or may
  // itself be waiting for this input.
  const bool is_awaited = holdings.interactive + holdings.windowed_output > 0;
  const size_t used = budget_.used();
  if (!is_awaited && used >= budget_.limit_ && used >= budget_.paused_input_ + budget_.limit_ / 4) return false;
  for (uint32_t taken = budget_.overdrafts_; taken < kMostOverdrafts && !overdrawn_;) {
    overdrawn_ = budget_.overdrafts_.compare_exchange_weak(taken, taken + 1);
  }
  interleaved_before_overdraft_ = holdings.interleaved;
  overdrawn_at_ = now;
  return overdrawn_;
}

void MemoryAccount::ReviewOverdraft(const Holdings& holdings, bool needs_input, TimePoint now) {
  const size_t its_own = std::max(share_, interleaved_before_overdraft_);
  const bool served = !needs_input || holdings.input < last_.input;
  const bool others_wait = budget_.paused_ > (paused_ ? 1U : 0U);
  if (served && holdings.interleaved <= its_own) {
    ReturnOverdraft();
  } else if (served && others_wait && now - overdrawn_at_ >= kLongestTurn) {
    most_interleaved_ = its_own;
    may_overdraw_at_ = now + kRestAfterTurn;
    ReturnOverdraft();
  } else {
    // If it could hand on the overdraft and keep the input, any number of connections could do so in turn.
    most_interleaved_ = its_own + holdings.largest_message;
  }
}

void MemoryAccount::ReturnOverdraft() {
  if (std::exchange(overdrawn_, false)) --budget_.overdrafts_;
}

void MemoryAccount::WatchPeer(const Holdings& holdings, TimePoint now) {
  const bool owes_input = (holdings.input >= kAllowance || overdrawn_) && !paused_ && !holdings.undecoded;
  if (!owes_input && holdings.output + holdings.windowed_output < kAllowance) {
    progress_at_ = kNever;
    overdue_ = false;
    return;
  }
  // Step by step, since a stream's writer refills what the peer takes, and the level then says nothing.
  moved_ += Distance(holdings.input, last_.input) + Distance(holdings.output, last_.output) +
            Distance(holdings.windowed_output, last_.windowed_output);
  if (progress_at_ == kNever || moved_ >= kProgress) {
    moved_ = 0;
    progress_at_ = now;
  }
  const size_t used = budget_.used();
  const bool wanted = used > budget_.limit_ || budget_.paused_ > (paused_ ? 1U : 0U);
  const bool far_past = used > budget_.limit_ && used - budget_.limit_ > budget_.limit_ / 2;
  const bool overdue = wanted && now - progress_at_ >= (far_past ? kShortestStall : kLongestStall);
  // It may be the worker that has stalled, so what the peer has sent meanwhile is read first.
  evicted_ = overdue && (overdue_ || !holdings.readable);
  overdue_ = overdue;
  due_ = std::min(due_, now + kShortestStall);
}

}  // namespace trpc::internal
