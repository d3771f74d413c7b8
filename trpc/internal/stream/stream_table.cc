#include "trpc/internal/stream/stream_table.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/overload/memory_budget.h"

namespace trpc::internal {
namespace {

using Kind = Frame::Kind;

// Messages stay with their streams beyond this much output, which so leaves room for other calls.
constexpr size_t kOutputLimit = size_t{256} << 10;
// A peer may have sent some before it learnt of the window.
constexpr uint64_t kWindowSlack = uint64_t{1} << 20;
// Each stream may be one message past its window, and those add up.
constexpr uint64_t kMostUnread = uint64_t{512} << 20;
// A client that has only shut down its sending side still reads, which shows as writes that do not fail.
constexpr std::chrono::seconds kSilenceAfterEnd(1);

uint64_t WindowOf(const FrameHead& open) { return open.window != 0 ? open.window : UINT64_MAX; }

}  // namespace

void StreamTable::Ring(uint32_t id) {
  std::unique_lock lock(rung_lock_);
  rung_.push_back(id);
  const bool first = rung_.size() == 1;
  lock.unlock();
  if (first) transport_.slot().Notify(kNotice, Lane::kOutput);
}

bool StreamTable::HasRoom() const { return transport_.output().size() < kOutputLimit; }

void StreamTable::Add(Stream& stream, const FrameHead& open) {
  Publish();
  entries_.emplace(open.id, Entry{.stream = &stream,
                                  .codec_state = open.codec_state,
                                  .compression = open.format.compression,
                                  .may_send = stream.on_server()});
  if (stream.on_server()) stream.Grant(WindowOf(open));
  stream.Attach(*this, open.id);
}

void StreamTable::Remove(const Stream& stream, uint32_t id) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.stream != &stream) return;
  Publish();
  found->second.stream->Detach();
  unreturned_ -= found->second.unreturned;
  entries_.erase(found);
}

bool StreamTable::Finish(const Stream& stream, uint32_t id, Codec& codec) {
  const auto is_here = [&] {
    const auto found = entries_.find(id);
    return found != entries_.end() && found->second.stream == &stream;
  };
  if (is_here()) Visit(id, codec, /*with_messages=*/true);
  if (!is_here()) return false;
  Remove(stream, id);
  return true;
}

void StreamTable::Drop(uint32_t id, Status status) {
  Stream& stream = *entries_.at(id).stream;
  Remove(stream, id);
  owner_.OnStreamOver(id, std::move(status));
}

// Input.

void StreamTable::Deliver(Frame& frame) {
  if (receiving_ == nullptr || receiving_id_ != frame.id || frame.kind != Kind::kData) [[unlikely]] {
    Publish();
    const auto found = entries_.find(frame.id);
    if (found == entries_.end()) return;
    if (frame.kind != Kind::kData) {
      Control(found->second, frame);
      return;
    }
    receiving_ = &found->second;
    receiving_id_ = frame.id;
  }
  Receive(*receiving_, frame);
}

inline void StreamTable::Receive(Entry& entry, Frame& frame) {
  Stream& stream = *entry.stream;
  if (!frame.status.ok()) [[unlikely]] {
    stream.Abort(std::move(frame.status));
    return;
  }
  const bool past_window = entry.unreturned > stream.options().window + kWindowSlack;
  if (past_window || unreturned_ > kMostUnread) [[unlikely]] {
    if (std::exchange(entry.broken, true)) return;
    stream.Abort(stream.Failure(StatusCode::kResourceExhausted, wire_code::kStreamTooLarge,
                                past_window ? "the writer ignores the stream's window (stream_max_window_size)"
                                            : "the connection's streams hold 512 MiB of unread messages"));
    return;
  }
  if (short_of_memory_ && stream.unread() >= MemoryBudget::kAllowance) [[unlikely]] {
    entry.broken = true;
    stream.Abort(stream.Failure(StatusCode::kResourceExhausted, wire_code::kStreamTooLarge,
                                "the server is short of memory, and the stream's reader has fallen behind"));
    return;
  }
  entry.unreturned += frame.body.size();
  unreturned_ += frame.body.size();
  // Smaller ones are copied. Only a message's own bytes are counted, so it may not keep a much larger block alive.
  if (frame.body.size() > Buffer::kMaxCopiedSize) frame.body.Compact();
  received_.Push(std::move(frame.body),
                 stream.options().compresses_each_message ? frame.format.compression : entry.compression);
}

void StreamTable::Publish() {
  if (receiving_ == nullptr) return;
  Stream& stream = *std::exchange(receiving_, nullptr)->stream;
  if (!received_.empty()) stream.Receive(received_);
}

void StreamTable::Control(Entry& entry, Frame& frame) {
  Stream& stream = *entry.stream;
  if (frame.kind == Kind::kWindow) {
    entry.may_send = true;
    stream.Grant(frame.window);
  } else if (frame.kind == Kind::kOpen && frame.status.ok()) {
    entry.may_send = true;
    entry.compression = frame.format.compression;
    stream.Grant(WindowOf(frame));
    stream.Open(std::move(frame.metadata));
  } else if (frame.kind == Kind::kClose && frame.status.ok() && stream.on_server()) {
    entry.input_ended = true;
    stream.EndInput();
  } else {
    if (frame.kind != Kind::kClose && frame.status.ok()) {
      frame.status = {StatusCode::kCancelled, "the peer reset the stream"};
    }
    if (!stream.on_server()) stream.End(frame.status, std::move(frame.metadata), std::move(frame.trailers));
    Drop(frame.id, std::move(frame.status));
  }
}

template <typename Predicate>
void StreamTable::AbandonIf(Predicate predicate) {
  std::vector<uint32_t> ids;
  for (const auto& [id, entry] : entries_) {
    if (predicate(entry)) ids.push_back(id);
  }
  for (const uint32_t id : ids) {
    Drop(id,
         Status(StatusCode::kCancelled, "the client closed the connection").WithWireCode(wire_code::kStreamNetwork));
  }
}

void StreamTable::EndInput() {
  AbandonIf([](const Entry& entry) { return !entry.input_ended; });
  abandon_at_ = After(kSilenceAfterEnd);
}

// Output.

void StreamTable::Serve(Codec& codec) {
  if (HasPassed(std::min(due_, abandon_at_))) Expire();
  // Those that have waited go first, or a busy stream could keep the output full.
  if (!stalled_.empty() && HasRoom()) {
    visiting_.swap(stalled_);
    for (const uint32_t id : visiting_) {
      if (const auto found = entries_.find(id); found != entries_.end()) found->second.stalled = false;
      Visit(id, codec, HasRoom());
    }
    visiting_.clear();
  }
  {
    const std::lock_guard lock(rung_lock_);
    visiting_.swap(rung_);
  }
  for (const uint32_t id : visiting_) Visit(id, codec, HasRoom());
  visiting_.clear();
  transport_.AlarmBy(std::min(due_, abandon_at_));
}

void StreamTable::Expire() {
  const TimePoint now = Clock::now();
  if (now >= abandon_at_) {
    abandon_at_ = kNever;
    // One that has all its requests and owes one reply is like a unary call, which the end of input does not cancel.
    AbandonIf([](const Entry& entry) { return entry.stream->options().shape != CallShape::kClientStream; });
  }
  due_ = kNever;
  for (const auto& [id, entry] : entries_) due_ = std::min(due_, entry.stream->Expire(now));
  // Many streams with times of their own then share a pass.
  if (due_ != kNever) due_ = std::max(due_, now + std::chrono::milliseconds(1));
}

void StreamTable::Visit(uint32_t id, Codec& codec, bool with_messages) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  Stream::News news = entry.stream->Collect(with_messages && entry.may_send);
  due_ = std::min(due_, news.due);
  if (news.more && entry.may_send && !std::exchange(entry.stalled, true)) stalled_.push_back(id);

  // A server's own failure travels as its handler's status.
  const bool resets = !news.failure.ok() && (entry.broken || !entry.stream->on_server());
  Status failure = resets ? std::move(news.failure) : Say(id, entry, news, codec);
  if (failure.ok()) return;
  Frame reset;
  reset.kind = Kind::kReset;
  reset.id = id;
  reset.codec_state = entry.codec_state;
  reset.status = Status(failure).Relayed();
  std::ignore = codec.Encode(reset, transport_.output());
  Drop(id, std::move(failure));
}

Status StreamTable::Say(uint32_t id, Entry& entry, Stream::News& news, Codec& codec) {
  const Stream& stream = *entry.stream;
  Frame frame;
  const auto say = [&](Kind kind) {
    frame.kind = kind;
    frame.id = id;
    frame.codec_state = entry.codec_state;
    Status status = codec.Encode(frame, transport_.BeginOutput());
    if (status.ok()) return status;
    return stream.Failure(status.code(), wire_code::kStreamEncode, std::string(status.message()));
  };
  if (news.open) {
    frame.format = stream.write_format();
    frame.window = stream.options().window;
    frame.metadata = *std::move(news.open);
    if (Status status = say(Kind::kOpen); !status.ok()) return status;
    frame.Clear();
  }
  entry.unreturned -= news.consumed;
  unreturned_ -= news.consumed;
  if (news.consumed != 0 && !entry.input_ended) {
    frame.window = static_cast<uint32_t>(std::min<uint64_t>(news.consumed, UINT32_MAX));
    if (Status status = say(Kind::kWindow); !status.ok()) return status;
    frame.Clear();
  }
  if (!news.messages.empty() && abandon_at_ != kNever) abandon_at_ = After(kSilenceAfterEnd);
  // What the codec counts against the window beyond the bodies, which it says in each kData that it has encoded.
  uint64_t surcharge = 0;
  while (!news.messages.empty()) {
    frame.format = stream.write_format();
    frame.format.compression = news.messages.Pop(frame.body);
    if (Status status = say(Kind::kData); !status.ok()) return status;
    frame.body.Clear();
    surcharge += std::exchange(frame.window, 0);
  }
  if (surcharge != 0) entry.stream->Charge(surcharge);
  return news.close ? say(Kind::kClose) : Status();
}

}  // namespace trpc::internal
