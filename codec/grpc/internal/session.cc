// Driving nghttp2. Messages and flow control are in session_messages.cc.

#include "trpc/codec/grpc/internal/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "trpc/codec/grpc/internal/headers.h"
#include "trpc/codec/grpc/internal/memory.h"
#include "trpc/codec/internal/header_text.h"
#include "trpc/runtime/check.h"

namespace trpc::internal::grpc {
namespace {

// Streams' windows are what bounds memory, so this one only has to keep out of the way.
constexpr int32_t kConnectionWindow = 64 << 20;
// A smaller piece of a message is copied, or it could keep a far larger block alive.
constexpr size_t kSmallestLinked = 32 << 10;

std::string_view Text(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

std::string Describe(const nghttp2_goaway& goaway) {
  return fmt::format("{}{}{}", nghttp2_http2_strerror(goaway.error_code), goaway.opaque_data_len > 0 ? ": " : "",
                     PercentEncode(Text(goaway.opaque_data, goaway.opaque_data_len), kLongestQuote));
}

bool EndsStream(const nghttp2_frame_hd& head) { return (head.flags & NGHTTP2_FLAG_END_STREAM) != 0; }

}  // namespace

struct Session::Callbacks {
  static Session& Self(void* user) { return *static_cast<Session*>(user); }
  static Stream* StreamOf(nghttp2_session* http, int32_t id) {
    return static_cast<Stream*>(nghttp2_session_get_stream_user_data(http, id));
  }

  // Whether a flood of such frames would cost us without bringing or taking any message. A client hears about its own
  // calls only, so it need not count what concerns them.
  static bool IsIdle(const nghttp2_frame_hd& head, End end) {
    switch (head.type) {
      case NGHTTP2_DATA:
        return head.length == 0 && !EndsStream(head);
      case NGHTTP2_HEADERS:
      case NGHTTP2_RST_STREAM:
      case NGHTTP2_WINDOW_UPDATE:
        return end == End::kServer;
      default:
        return true;
    }
  }

  static int BeginFrame(nghttp2_session* /*http*/, const nghttp2_frame_hd* head, void* user) {
    Session& self = Self(user);
    if (!IsIdle(*head, self.end_) || --self.idle_frames_left_ >= 0) return 0;
    self.Fail(NGHTTP2_ENHANCE_YOUR_CALM,
              {StatusCode::kResourceExhausted, "the peer sent a flood of HTTP/2 frames that do no work"});
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static int BeginHeaders(nghttp2_session* /*http*/, const nghttp2_frame* frame, void* user) {
    Session& self = Self(user);
    self.header_bytes_ = 0;
    self.heading_ = self.BeginHeaders(*frame);
    return 0;
  }

  static int Header(nghttp2_session* /*http*/, const nghttp2_frame* frame, nghttp2_rcbuf* name, nghttp2_rcbuf* value,
                    uint8_t /*flags*/, void* user) {
    Session& self = Self(user);
    const std::string_view key = View(name);
    self.header_bytes_ += HeaderBytes(key, View(value));
    if (self.header_bytes_ <= kMaxHeaderBytes) [[likely]] {
      if (self.heading_ != nullptr) self.ReadHeader(*self.heading_, key, value);
      return 0;
    }
    // With this nghttp2 skips the rest of the block, which HPACK lets be thousands of times its size on the wire.
    nghttp2_submit_rst_stream(self.http(), NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_ENHANCE_YOUR_CALM);
    if (self.heading_ != nullptr) {
      self.heading_->status = {StatusCode::kResourceExhausted,
                               fmt::format("the peer's headers are over the limit of {} bytes", kMaxHeaderBytes)};
    }
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }

  static int Data(nghttp2_session* http, uint8_t /*flags*/, int32_t id, const uint8_t* data, size_t size, void* user) {
    Session& self = Self(user);
    nghttp2_session_consume_connection(http, size);
    Stream* stream = StreamOf(http, id);
    if (stream == nullptr || stream->done || !stream->status.ok()) [[unlikely]] {
      // The peer may not read what it is sent until it has finished sending.
      nghttp2_session_consume_stream(http, id, size);
      return 0;
    }
    self.inbox_bytes_ += size;
    const std::string_view piece = Text(data, size);
    if (stream->inbox.empty() || size >= kSmallestLinked) {
      stream->inbox.Link(self.input_->Sub(piece.data() - self.input_->front().data(), size));
    } else {
      stream->inbox.Append(piece);
    }
    stream->peer_allowance -= static_cast<int64_t>(size);
    self.MarkReady(*stream);
    return 0;
  }

  static int FrameReceived(nghttp2_session* http, const nghttp2_frame* frame, void* user) {
    Session& self = Self(user);
    switch (frame->hd.type) {
      case NGHTTP2_HEADERS:
        if (Stream* stream = std::exchange(self.heading_, nullptr); stream != nullptr && !stream->done) {
          stream->input_ended = EndsStream(frame->hd);
          self.EndHeaders(*stream);
        } else if (Stream* ignored = StreamOf(http, frame->hd.stream_id)) {
          ignored->input_ended = EndsStream(frame->hd);
          self.MarkReady(*ignored);
        }
        break;
      case NGHTTP2_DATA:
        if (Stream* stream = StreamOf(http, frame->hd.stream_id)) {
          stream->input_ended = EndsStream(frame->hd);
          self.MarkReady(*stream);
        }
        break;
      case NGHTTP2_SETTINGS:
        self.greeted_ = true;
        break;
      case NGHTTP2_PING:
        if ((frame->hd.flags & NGHTTP2_FLAG_ACK) != 0) self.OnPingAck(frame->ping.opaque_data);
        break;
      case NGHTTP2_GOAWAY:
        self.OnGoAway();
        if (frame->goaway.error_code != NGHTTP2_NO_ERROR) {
          self.NoteFailure({StatusCode::kUnavailable, "the peer went away with " + Describe(frame->goaway)});
        }
        break;
      default:
        break;
    }
    return 0;
  }

  static int FrameSent(nghttp2_session* http, const nghttp2_frame* frame, void* user) {
    Session& self = Self(user);
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code == NGHTTP2_NO_ERROR) {
      self.OnGoAwaySent();
    } else if (frame->hd.type == NGHTTP2_GOAWAY) {
      self.NoteFailure({StatusCode::kInternal, "the peer broke HTTP/2 with " + Describe(frame->goaway)});
    }
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;
    self.Earn(4);
    // A whole response tells the client to stop sending, and frees the stream.
    if (self.end_ == End::kServer && EndsStream(frame->hd) &&
        nghttp2_session_get_stream_remote_close(http, frame->hd.stream_id) == 0) {
      nghttp2_submit_rst_stream(http, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_NO_ERROR);
    }
    return 0;
  }

  static int StreamClosed(nghttp2_session* http, int32_t id, uint32_t error_code, void* user) {
    Session& self = Self(user);
    Stream* stream = StreamOf(http, id);
    if (stream == nullptr) return 0;
    if (stream == self.heading_) self.heading_ = nullptr;
    self.DropOutbox(*stream);
    stream->closed = true;
    --self.open_streams_;
    if (!stream->done) self.OnClosed(*stream, error_code);
    if (stream->done) self.streams_.erase(stream->id);
    return 0;
  }

  static ssize_t MeasureData(nghttp2_session* /*http*/, int32_t /*id*/, uint8_t* /*buffer*/, size_t room,
                             uint32_t* flags, nghttp2_data_source* source, void* user) {
    Stream& stream = *static_cast<Stream*>(source->ptr);
    const size_t size = std::min(room, stream.outbox.size());
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (size == stream.outbox.size() && stream.output_ended) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
      if (Self(user).SubmitTrailers(stream)) *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    } else if (size == 0) {
      stream.deferred = true;
      return NGHTTP2_ERR_DEFERRED;
    }
    return static_cast<ssize_t>(size);
  }

  static int WriteData(nghttp2_session* /*http*/, nghttp2_frame* /*frame*/, const uint8_t* head, size_t size,
                       nghttp2_data_source* source, void* user) {
    constexpr size_t kHeadSize = 9;
    Session& self = Self(user);
    Stream& stream = *static_cast<Stream*>(source->ptr);
    self.output_->Append(Text(head, kHeadSize));
    self.output_->Append(size == stream.outbox.size() ? std::move(stream.outbox) : stream.outbox.Take(size));
    self.outbox_bytes_ -= size;
    if (SendWindowOf(stream) > 0) self.MarkReady(stream);
    return 0;
  }

  static nghttp2_session* NewSession(Session& self) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* options = nullptr;
    TRPC_CHECK(nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0, "out of memory");
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, BeginFrame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, BeginHeaders);
    nghttp2_session_callbacks_set_on_header_callback2(callbacks, Header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, FrameReceived);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, FrameSent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, StreamClosed);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, WriteData);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    // Its own limit, 33 resets a second, would drop a busy client whose calls time out. BeginFrame counts them instead.
    constexpr uint64_t kUnlimited = std::numeric_limits<uint32_t>::max();
    nghttp2_option_set_stream_reset_rate_limit(options, kUnlimited, kUnlimited);
    nghttp2_option_set_max_continuations(options, 8);
    nghttp2_session* http = nullptr;
    const auto make = self.end_ == End::kServer ? nghttp2_session_server_new3 : nghttp2_session_client_new3;
    TRPC_CHECK(make(&http, callbacks, &self, options, PooledMemory()) == 0, "out of memory");
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return http;
  }
};

Session::Session(End end, const CodecOptions& options)
    : end_(end),
      max_message_size_(options.max_frame_size),
      stream_window_(options.stream_window == 0 ? kLargestWindow : std::min(options.stream_window, kLargestWindow)),
      // Each stream may fairly be opened, given window and reset before we have done anything for it.
      idle_frames_left_(1000 + 3 * int64_t{options.max_streams}),
      most_idle_frames_(4 * idle_frames_left_),
      http_(Callbacks::NewSession(*this)) {
  // A server leaves the initial window at 64 KiB, since a client can open every stream at once.
  const std::array<nghttp2_settings_entry, 3> settings = {{
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, kMaxHeaderBytes},
      end == End::kServer ? nghttp2_settings_entry{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, options.max_streams}
                          : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, end == End::kServer ? NGHTTP2_INITIAL_WINDOW_SIZE : http_window()},
  }};
  nghttp2_submit_settings(http(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(http(), NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
  state_.in_head = end == End::kServer;
}

Session::~Session() = default;

Result<bool> Session::Decode(Buffer& input, Frame& frame) {
  for (;;) {
    while (!ready_.empty()) {
      Stream& stream = ready_.front();
      const bool found = !stream.done && Next(stream, frame);
      if (found) frame.id = stream.id;
      if (!found || stream.done || stream.unary) stream.ready_hook.unlink();
      if (stream.done && stream.closed) {
        streams_.erase(stream.id);
      } else if (!found && !stream.inbox.empty()) {
        stream.inbox.Compact();
      }
      if (found) {
        Settle();
        return true;
      }
    }
    if (failed() || input.empty()) break;
    Feed(input);
  }
  Settle();
  if (failed()) return failure_;
  return false;
}

void Session::Feed(Buffer& input) {
  // Frames that come a read at a time, such as keepalive pings, are no flood.
  Earn(2);
  awaits_input_ = false;
  const std::string_view piece = input.front();
  input_ = &input;
  const ssize_t result = nghttp2_session_mem_recv(http(), reinterpret_cast<const uint8_t*>(piece.data()), piece.size());
  if (result >= 0) {
    input.Skip(piece.size());
    return;
  }
  input.Clear();
  const bool flood = result == NGHTTP2_ERR_FLOODED || result == NGHTTP2_ERR_TOO_MANY_CONTINUATIONS;
  Fail(flood ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_PROTOCOL_ERROR,
       {flood ? StatusCode::kResourceExhausted : StatusCode::kInternal,
        fmt::format("the peer broke HTTP/2: {}", nghttp2_strerror(static_cast<int>(result)))});
}

void Session::Fail(uint32_t error_code, Status cause) {
  if (failed()) return;
  NoteFailure(std::move(cause));
  nghttp2_session_terminate_session(http(), error_code);
}

void Session::NoteFailure(Status cause) {
  if (failed()) return;
  failure_ = std::move(cause);
  RevisitRequests();
}

void Session::RevisitRequests() {
  if (end_ == End::kClient) return;
  for (const auto& [id, stream] : streams_) MarkReady(*stream);
}

void Session::Flush(Buffer& output) {
  output_ = &output;
  const uint8_t* data = nullptr;
  ssize_t size = 0;
  while ((size = nghttp2_session_mem_send(http(), &data)) > 0) output.Append(Text(data, size));
  if (size < 0) NoteFailure({StatusCode::kInternal, nghttp2_strerror(static_cast<int>(size))});
  Settle();
}

void Session::EncodeHeartbeat(Buffer& output) {
  if (std::exchange(awaits_input_, true)) {
    Fail(NGHTTP2_NO_ERROR, {StatusCode::kUnavailable, "the peer did not answer a ping within heartbeat_interval"});
  } else {
    nghttp2_submit_ping(http(), NGHTTP2_FLAG_NONE, nullptr);
  }
  Flush(output);
}

void Session::EndInput() {
  input_over_ = true;
  RevisitRequests();
  Settle();
}

void Session::Settle() {
  // Once the input has ended, nobody is left to hear of a failure, and no more window will come.
  state_.has_frames = !ready_.empty() || (failed() && !input_over_);
  state_.holds_output = outbox_bytes_ > 0 && !peer_gone();
  state_.in_head = end_ == End::kServer && (!greeted_ || heading_ != nullptr);
  state_.held_input = inbox_bytes_ + held_headers_ + (heading_ != nullptr ? header_bytes_ : 0);
  state_.held_output = outbox_bytes_;
  UpdateState();
}

void Session::Earn(int64_t frames) { idle_frames_left_ = std::min(idle_frames_left_ + frames, most_idle_frames_); }

void Session::Add(std::unique_ptr<Stream> stream) {
  ++open_streams_;
  const uint32_t id = stream->id;
  streams_.emplace(id, std::move(stream));
}

Stream* Session::Lookup(uint32_t id) {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second.get();
}

void Session::MarkReady(Stream& stream) {
  if (stream.done || stream.ready_hook.is_linked()) return;
  ready_.push_back(stream);
  state_.has_frames = true;
}

void Session::Finish(Stream& stream) {
  stream.done = true;
  DropInput(stream);
}

void Session::HoldHeaders(Stream& stream, size_t size) {
  held_headers_ += size - std::exchange(stream.held_headers, size);
}

void Session::DropInput(Stream& stream) {
  HoldHeaders(stream, 0);
  stream.metadata.Clear();
  inbox_bytes_ -= stream.inbox.size();
  stream.inbox.Clear();
  LeaveBudget(stream);
}

void Session::Reset(Stream& stream, uint32_t error_code) {
  Finish(stream);
  if (stream.closed) return;
  DropOutbox(stream);
  stream.output_ended = false;
  nghttp2_submit_rst_stream(http(), NGHTTP2_FLAG_NONE, stream.http_id, error_code);
}

void Session::FreeIfOver(Stream& stream) {
  if (stream.done && stream.closed) streams_.erase(stream.id);
  Settle();
}

nghttp2_data_provider Session::DataOf(Stream& stream) { return {{.ptr = &stream}, Callbacks::MeasureData}; }

}  // namespace trpc::internal::grpc
