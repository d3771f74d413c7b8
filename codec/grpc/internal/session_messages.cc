// A session's length-prefixed messages, and its flow control in both directions.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <utility>

#include "trpc/codec/compression.h"
#include "trpc/codec/grpc/internal/session.h"

namespace trpc::internal::grpc {
namespace {

// Of one connection's half-received messages that are larger than their streams' windows. One may be of any size.
constexpr size_t kBudget = size_t{32} << 20;

// A flag that says whether the message is compressed, and its size.
constexpr size_t kPrefixSize = 5;
struct Prefix {
  uint8_t flag;
  size_t size;
};

Prefix PeekPrefix(const Buffer& inbox) {
  std::array<char, kPrefixSize> scratch;
  const auto* bytes = reinterpret_cast<const unsigned char*>(inbox.Peek(scratch).data());
  return {bytes[0], boost::endian::load_big_u32(bytes + 1)};
}

[[gnu::cold]] Status TooLarge(size_t size, size_t limit) {
  return {StatusCode::kResourceExhausted,
          fmt::format("a message of {} bytes is over the limit of {} bytes (max_packet_size)", size, limit)};
}

[[gnu::cold]] Status Broken(const char* fault) { return {StatusCode::kInternal, fault}; }

}  // namespace

void Session::StartWindow(Stream& stream) const {
  stream.peer_allowance = stream.unary && end_ == End::kServer ? NGHTTP2_INITIAL_WINDOW_SIZE : http_window();
  stream.reader_allowance = stream_window_;
}

Result<bool> Session::HasMessage(Stream& stream) {
  if (stream.inbox.size() < kPrefixSize) {
    if (stream.input_ended && !stream.inbox.empty()) return Broken("the stream ended inside a message");
    GrantWindow(stream, 0);
    return false;
  }
  const Prefix prefix = PeekPrefix(stream.inbox);
  if (prefix.flag > 1) return Broken("a message's compression flag is neither 0 nor 1");
  if (prefix.flag == 1 && stream.input_format.compression == Compression::kNone) {
    return Broken("a message is compressed, but grpc-encoding names no compression");
  }
  if (prefix.size > max_message_size_) return TooLarge(prefix.size, max_message_size_);
  const size_t size = kPrefixSize + prefix.size;
  if (stream.unary && stream.inbox.size() > size) return Broken("a unary call has more than one message");
  if (stream.reader_allowance <= 0) return false;
  if (stream.inbox.size() >= size) {
    if (!stream.unary || stream.input_ended) return true;
    // Some peers cannot end a stream whose window is shut.
    stream.peer_allowance = std::max<int64_t>(stream.peer_allowance, 1);
    GrantWindow(stream, 1);
    return false;
  }
  if (stream.input_ended) return Broken("the stream ended inside a message");
  const size_t missing = size - stream.inbox.size();
  if (stream.budgeted == 0 && std::cmp_greater(missing, stream.peer_allowance)) {
    stream.budgeted = size;
    if (waiting_.empty() && FitsBudget(size)) {
      budget_used_ += size;
    } else {
      waiting_.push_back(stream);
    }
  }
  if (!stream.waiting_hook.is_linked()) GrantWindow(stream, missing);
  return false;
}

void Session::TakeMessage(Stream& stream, Frame& frame) {
  const Prefix prefix = PeekPrefix(stream.inbox);
  frame.format = stream.input_format;
  if (prefix.flag == 0) frame.format.compression = Compression::kNone;
  inbox_bytes_ -= kPrefixSize + prefix.size;
  stream.inbox.Skip(kPrefixSize);
  if (prefix.size == stream.inbox.size()) {
    frame.body = std::move(stream.inbox);
  } else {
    stream.inbox.TakeInto(prefix.size, frame.body);
  }
  // The reader counts only the bodies.
  stream.peer_allowance += kPrefixSize;
  if (stream_window_ == kLargestWindow) {
    stream.peer_allowance += static_cast<int64_t>(prefix.size);
  } else {
    stream.reader_allowance -= static_cast<int64_t>(prefix.size);
  }
  if (stream.budgeted != 0) LeaveBudget(stream);
}

void Session::Consume(Stream& stream, uint32_t size) {
  stream.peer_allowance += size;
  stream.reader_allowance += size;
  stream.inbox.empty() ? GrantWindow(stream, 0) : MarkReady(stream);
}

void Session::GrantWindow(Stream& stream, size_t missing) {
  if (stream.input_ended || stream.closed || (stream.unary && missing == 0 && stream.inbox.empty())) return;
  // nghttp2's count includes padding, which ours does not.
  const int64_t open = nghttp2_session_get_stream_local_window_size(http(), stream.http_id);
  const auto needed = static_cast<int64_t>(std::min<size_t>(missing, kLargestWindow));
  const int64_t wanted = std::min<int64_t>(std::max(stream.peer_allowance, needed), kLargestWindow);
  // Only in steps that are worth a frame, unless the peer could otherwise not go on.
  if (open >= 0 && (wanted - open >= http_window() / 4 || needed > open)) {
    nghttp2_submit_window_update(http(), NGHTTP2_FLAG_NONE, stream.http_id, static_cast<int32_t>(wanted - open));
  }
}

bool Session::FitsBudget(size_t size) const { return budget_used_ == 0 || budget_used_ + size <= kBudget; }

void Session::LeaveBudget(Stream& stream) {
  const size_t size = std::exchange(stream.budgeted, 0);
  if (stream.waiting_hook.is_linked()) {
    stream.waiting_hook.unlink();
  } else {
    budget_used_ -= size;
  }
  while (!waiting_.empty() && FitsBudget(waiting_.front().budgeted)) {
    Stream& next = waiting_.front();
    waiting_.pop_front();
    budget_used_ += next.budgeted;
    MarkReady(next);
  }
}

size_t Session::largest_sent() const {
  // What a server sends is for the client's limit to judge.
  return end_ == End::kServer ? UINT32_MAX : std::min<size_t>(max_message_size_, UINT32_MAX);
}

Status Session::CheckSendable(const Frame& frame) const {
  if (!frame.attachment.empty()) return {StatusCode::kInvalidArgument, "gRPC cannot carry an attachment"};
  return frame.body.size() > largest_sent() ? TooLarge(frame.body.size(), largest_sent()) : Status();
}

Status Session::Conform(Frame& frame, Compression declared) const {
  if (frame.format.compression == Compression::kNone || frame.format.compression == declared) return {};
  Status status = Decompress(frame.body, frame.format, largest_sent());
  frame.format.compression = Compression::kNone;
  return status;
}

void Session::Send(Stream& stream, Frame& frame) {
  const size_t size = frame.body.size();
  const size_t copied = size <= Buffer::kMaxCopiedSize ? size : 0;
  auto* prefix = reinterpret_cast<unsigned char*>(stream.outbox.Reserve(kPrefixSize + copied).data());
  prefix[0] = frame.format.compression != Compression::kNone && size > 0 ? 1 : 0;
  boost::endian::store_big_u32(prefix + 1, static_cast<uint32_t>(size));
  stream.outbox.Commit(kPrefixSize);
  stream.outbox.Append(std::move(frame.body));
  outbox_bytes_ += kPrefixSize + size;
  // An empty message takes room here too, so its writer is told that it has cost a byte of window.
  frame.window = size == 0 ? 1 : 0;
  if (!stream.unary) stream.unreturned += size + frame.window;
  Resume(stream);
}

void Session::EndOutput(Stream& stream) {
  stream.output_ended = true;
  Resume(stream);
}

void Session::Resume(Stream& stream) {
  if (std::exchange(stream.deferred, false)) nghttp2_session_resume_data(http(), stream.http_id);
}

void Session::DropOutbox(Stream& stream) {
  outbox_bytes_ -= stream.outbox.size();
  stream.outbox.Clear();
  stream.unreturned = 0;
}

size_t Session::SendWindowOf(const Stream& stream) {
  const size_t sent = stream.unreturned - std::min(stream.unreturned, stream.outbox.size());
  return sent >= kSendWindow / 4 ? sent : 0;
}

bool Session::TakeSendWindow(Stream& stream, Frame& frame) {
  const size_t window = SendWindowOf(stream);
  if (window == 0) return false;
  stream.unreturned -= window;
  frame.kind = Frame::Kind::kWindow;
  frame.window = static_cast<uint32_t>(window);
  return true;
}

}  // namespace trpc::internal::grpc
