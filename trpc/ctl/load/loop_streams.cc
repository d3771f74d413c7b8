// A stream is one call: it sends its messages as its window allows, closes, and ends with the server's status.

#include <algorithm>

#include "trpc/ctl/load/loop.h"

namespace trpc::ctl {
namespace {

using Kind = Frame::Kind;

// What one stream writes before the others, and the connection's input, have their turn.
constexpr int64_t kTurnSize = int64_t{64} << 10;
// Counted for each message beside its body, so that empty ones end a turn too.
constexpr int64_t kMessageOverhead = 16;
constexpr size_t kOutputLimit = size_t{256} << 10;

}  // namespace

void Loop::OnStreamFrame(Link& link, Call& call) {
  if (frame_.kind == Kind::kUnary && frame_.status.ok()) {
    frame_.status = {StatusCode::kInternal, "the server answered a stream as a unary call"};
  }
  if (frame_.kind == Kind::kReset && frame_.status.ok())
    frame_.status = {StatusCode::kCancelled, "the server reset the stream"};

  if (frame_.kind == Kind::kData && !frame_.status.ok()) {
    Abandon(link, call, frame_.status);
  } else if (!frame_.status.ok()) {
    Fail(link, call, frame_.status);
  } else if (frame_.kind == Kind::kClose) {
    Succeed(link, call);
  } else if (frame_.kind == Kind::kData) {
    if (now_ >= start_) ++tally_.messages_received;
    if (++call.received == plan_.kinds[call.kind].replies) {
      GiveUp(link, call);
      Succeed(link, call);
      return;
    }
    call.unreturned += frame_.body.size();
    if (call.unreturned < kStreamWindow / 4) return;
    frame_.Clear();
    frame_.window = std::exchange(call.unreturned, 0);
    Say(link, call, Kind::kWindow);
  } else if (call.unsent != 0) {
    const bool had_window = call.window > 0;
    call.window += frame_.kind == Kind::kOpen && frame_.window == 0 ? INT64_MAX / 2 : int64_t{frame_.window};
    call.window = std::min(call.window, INT64_MAX / 2);
    if (!had_window && call.window > 0) link.writers.push_back(call.id);
  }
}

void Loop::WriteStreams(Link& link) {
  // Returns whether the stream wants another turn.
  const auto take_turn = [&](Call& call) {
    for (int64_t turn = kTurnSize; call.unsent != 0 && call.window > 0; --call.unsent) {
      if (turn <= 0) return true;
      frame_.Clear();
      frame_.format = plan_.kinds[call.kind].format;
      frame_.body.Link(mix_.NextBody(call.kind));
      const auto size = static_cast<int64_t>(frame_.body.size());
      call.window -= size;
      turn -= size + kMessageOverhead;
      if (!Say(link, call, Kind::kData)) return false;
      if (now_ >= start_) ++tally_.messages_sent;
    }
    frame_.Clear();
    if (call.unsent == 0) Say(link, call, Kind::kClose);
    return false;
  };
  const size_t waiting = link.writers.size();
  size_t served = 0;
  for (; served < waiting && link.connection.unsent() < kOutputLimit; ++served) {
    Call* const call = link.calls.Find(link.writers[served]);
    if (call != nullptr && take_turn(*call)) link.writers.push_back(call->id);
  }
  link.writers.erase(link.writers.begin(), link.writers.begin() + static_cast<ptrdiff_t>(served));
}

bool Loop::Say(Link& link, Call& call, Kind kind) {
  frame_.kind = kind;
  frame_.id = call.id;
  const Status status = link.connection.Encode(frame_);
  if (!status.ok()) Abandon(link, call, status);
  return status.ok();
}

}  // namespace trpc::ctl
