// What a server connection does when it cannot keep up: it takes its part of the App's memory budget, and notes when
// the calls arrive that it cannot decode yet.

#include <algorithm>
#include <memory>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/server/server_connection.h"

namespace trpc::internal {

Status ServerConnection::SettleMemory() {
  MemoryBudget& budget = server_.memory();
  const CodecState& codec = codec_->state();
  MemoryAccount::Holdings holdings{.input = transport_.input().size() + codec.held_input,
                                   .calls = call_bytes_,
                                   .output = unsent_.load(std::memory_order_relaxed),
                                   .windowed_output = codec.held_output,
                                   .readable = transport_.readable(),
                                   .undecoded = undecoded_};
  StreamTable* const table = streams();
  const size_t unread = table != nullptr ? table->unread() : 0;
  if (stream_count() > 0 || codec.held_output > 0) holdings.interactive = std::exchange(holdings.calls, 0) + unread;

  size_t share = kMaxCallBytes;
  size_t send_capacity = server_.config().send_queue_capacity;
  if (holdings.total() < MemoryBudget::kAllowance && !budget.tight()) {
    account_.reset();
  } else {
    if (account_ == nullptr) account_ = std::make_unique<MemoryAccount>(budget);
    if (codec.interleaves) holdings.interleaved = codec.held_input;
    holdings.largest_message = server_.config().max_packet_size;
    const TimePoint now = CoarseNow();
    account_->Settle(holdings, now);
    if (account_->evicted()) {
      server_.Complain(peer_, "it has stalled, and holds memory that others are waiting for (memory_budget)");
      return {StatusCode::kResourceExhausted, "it holds memory that others are waiting for"};
    }
    if (holdings.interleaved > account_->share()) ShedInput();
    // The coarse clock may be a tick behind, and the alarm must not be in the past.
    if (account_->due() != kNever) transport_.AlarmBy(After(account_->due() - now));
    // No event says that a stream's reader has caught up.
    if (unread >= MemoryBudget::kAllowance) transport_.AlarmBy(After(std::chrono::milliseconds(250)));
    share = std::min(share, account_->share());
    send_capacity = std::min(send_capacity, account_->share());
  }
  max_call_bytes_ = static_cast<uint32_t>(share);
  send_capacity_.store(send_capacity, std::memory_order_relaxed);
  const bool awaits_window = account_ != nullptr && codec.held_output > account_->share();
  if (awaits_window != this->awaits_window()) {
    awaits_window_.store(awaits_window, std::memory_order_relaxed);
    // For the calls that were held.
    Notify();
  }
  if (takes_calls()) flooded_ = false;
  if (table != nullptr) table->set_short_of_memory(account_ != nullptr && account_->streams_must_shrink());
  return {};
}

void ServerConnection::ShedInput() {
  const size_t before = codec_->state().held_input;
  codec_->ShedInput(
      account_->most_interleaved(), account_->share(),
      Status(StatusCode::kResourceExhausted, "the server is short of memory for requests that arrive side by side")
          .WithWireCode(wire_code::kServerOverload));
  if (codec_->state().held_input == before) return;
  account_->NoteDropped(before - codec_->state().held_input);
  Notify();
}

bool ServerConnection::MayInflate() const {
  return inflated_.load(std::memory_order_relaxed) < kMaxCallBytes && server_.memory().may_inflate();
}

void ServerConnection::AddInflated(size_t size) {
  inflated_.fetch_add(size, std::memory_order_relaxed);
  server_.memory().AddInflated(size);
}

void ServerConnection::RemoveInflated(size_t size) {
  inflated_.fetch_sub(size, std::memory_order_relaxed);
  server_.memory().RemoveInflated(size);
}

Status ServerConnection::ReadAhead() {
  // Only calls have deadlines, and reading on is no help where bytes are what is short.
  if (exchanges_messages_ || (calls_ < max_calls_ && unsubmitted_ == nullptr)) return {};
  if (call_bytes_ >= max_call_bytes_ || congested() || codec_->state().paused || !may_receive()) return {};
  Buffer& input = transport_.input();
  const TimePoint now = Clock::now();
  if (arrivals_ == nullptr) arrivals_ = std::make_unique<Arrivals>(input.size(), now);
  undecoded_ = true;
  if (!arrivals_->HasRoom(input.size())) return {};
  const size_t before = input.size();
  if (Status status = transport_.Receive(); !status.ok()) return status;
  arrivals_->Add(input.size() - before, now);
  if (transport_.readable()) Notify();
  return {};
}

}  // namespace trpc::internal
