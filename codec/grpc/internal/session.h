#pragma once

// What both ends of a gRPC connection do alike: driving nghttp2, framing messages, and flow control.
//
// nghttp2's callbacks only note on a Stream what has happened, and queue it as ready. Decode then asks the first ready
// stream for its next frame, so frames need no queue of their own. A stream is freed when nghttp2 has closed it and the
// connection is done with it.
//
// The connection's HTTP/2 window is returned at once, so that no stream holds up another. A stream's window follows
// what its reader has consumed. A message that is larger than that gets the rest of its window when it fits in the
// connection's budget, and its sender waits until then.

#include <absl/container/flat_hash_map.h>
#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "trpc/codec/codec.h"
#include "trpc/runtime/internal/pool.h"

namespace trpc::internal::grpc {

inline std::string_view View(nghttp2_rcbuf* text) {
  const nghttp2_vec bytes = nghttp2_rcbuf_get_buf(text);
  return {reinterpret_cast<const char*>(bytes.base), bytes.len};
}

// One call, of any shape.
struct Stream : Pooled {
  using Hook = boost::intrusive::list_member_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
  virtual ~Stream() = default;

  uint32_t id = 0;  // In frames.
  int32_t http_id = 0;
  bool unary = true;
  bool input_ended = false;   // By the peer.
  bool output_ended = false;  // Nothing follows what is in the outbox.
  bool deferred = false;      // nghttp2 waits to be told of more in the outbox.
  bool closed = false;        // nghttp2 has forgotten it.
  bool done = false;          // It takes and gives no more frames.
  BodyFormat input_format{};
  Compression output_compression = Compression::kNone;

  int64_t peer_allowance = 0;    // Bytes that the peer may still send, by what the reader has consumed.
  int64_t reader_allowance = 0;  // Bytes of messages that Decode may still give.
  size_t budgeted = 0;           // The first message's size, if it is in the budget or waits to be.
  size_t unreturned = 0;         // Bytes of messages to send for which no kWindow has been given.
  size_t held_headers = 0;       // Bytes of a request's headers that Decode has yet to give.

  Status status;  // Why it ended.
  Metadata metadata;
  Metadata trailers;
  Buffer inbox;
  Buffer outbox;
  Hook ready_hook;
  Hook waiting_hook;
};

class Session : public Codec {
 public:
  ~Session() override;

  Result<bool> Decode(Buffer& input, Frame& frame) final;
  void Flush(Buffer& output) final;
  void EncodeHeartbeat(Buffer& output) final;
  void EndInput() final;

 protected:
  enum class End : uint8_t { kServer, kClient };
  // What one stream's writer may have waiting here.
  static constexpr uint32_t kSendWindow = 256 << 10;

  Session(End end, const CodecOptions& options);

  // From nghttp2's callbacks.

  // Null to ignore the block.
  virtual Stream* BeginHeaders(const nghttp2_frame& frame) = 0;
  virtual void ReadHeader(Stream& stream, std::string_view name, nghttp2_rcbuf* value) = 0;
  virtual void EndHeaders(Stream& stream) = 0;
  // Unless the stream is done.
  virtual void OnClosed(Stream& stream, uint32_t error_code) = 0;
  virtual void OnGoAway() {}
  virtual void OnGoAwaySent() {}
  virtual void OnPingAck(const uint8_t* /*payload*/) {}
  // The outbox's last bytes are about to leave. Whether trailers follow them.
  virtual bool SubmitTrailers(Stream& /*stream*/) { return false; }

  // Fills `frame` with what a ready stream has to say next, if anything.
  virtual bool Next(Stream& stream, Frame& frame) = 0;
  // Brings the rest of `state_` up to date.
  virtual void UpdateState() = 0;

  nghttp2_session* http() const { return http_.get(); }
  // Those that nghttp2 has not closed.
  size_t open_streams() const { return open_streams_; }
  bool failed() const { return !failure_.ok(); }
  bool peer_gone() const { return failed() || input_over_; }

  // Once its ids are set.
  void Add(std::unique_ptr<Stream> stream);
  // Once `unary` is set.
  void StartWindow(Stream& stream) const;
  // Null if there is none.
  Stream* Lookup(uint32_t id);
  const auto& streams() const { return streams_; }
  void MarkReady(Stream& stream);
  // Sets its `held_headers`, which count as held input.
  void HoldHeaders(Stream& stream, size_t size);
  size_t held_headers() const { return held_headers_; }
  void DropInput(Stream& stream);
  // Both make it done.
  void Finish(Stream& stream);
  void Reset(Stream& stream, uint32_t error_code);
  // The last step of Encode.
  void FreeIfOver(Stream& stream);

  // Whether the inbox starts with a whole message that may be given. If not, lets the peer send the rest.
  Result<bool> HasMessage(Stream& stream);
  void TakeMessage(Stream& stream, Frame& frame);
  // For a kWindow from the stream's reader.
  void Consume(Stream& stream, uint32_t size);

  Status CheckSendable(const Frame& frame) const;
  // Decompresses a message that is not compressed as the headers have `declared`.
  Status Conform(Frame& frame, Compression declared) const;
  void Send(Stream& stream, Frame& frame);
  void EndOutput(Stream& stream);
  // Makes `frame` a kWindow if enough of the stream's messages have gone out.
  static bool TakeSendWindow(Stream& stream, Frame& frame);
  static nghttp2_data_provider DataOf(Stream& stream);

  // Useful work earns the peer some frames that do none.
  void Earn(int64_t frames);

 private:
  struct Callbacks;
  template <Stream::Hook Stream::* kHook>
  using List = boost::intrusive::list<Stream, boost::intrusive::member_hook<Stream, Stream::Hook, kHook>,
                                      boost::intrusive::constant_time_size<false>>;
  struct Deleter {
    void operator()(nghttp2_session* session) const { nghttp2_session_del(session); }
  };

  static constexpr uint32_t kLargestWindow = 1 << 30;

  // HTTP/2 lets a peer send 64 KiB before it has heard our settings, so no less is asked of it.
  uint32_t http_window() const { return std::max<uint32_t>(stream_window_, NGHTTP2_INITIAL_WINDOW_SIZE); }
  size_t largest_sent() const;
  static size_t SendWindowOf(const Stream& stream);
  void Feed(Buffer& input);
  void Fail(uint32_t error_code, Status cause);
  void NoteFailure(Status cause);
  // So that a server cancels the calls of a peer that is gone.
  void RevisitRequests();
  void Resume(Stream& stream);
  void GrantWindow(Stream& stream, size_t missing);
  bool FitsBudget(size_t size) const;
  void LeaveBudget(Stream& stream);
  void DropOutbox(Stream& stream);
  void Settle();

  const End end_;
  bool greeted_ = false;
  bool input_over_ = false;
  bool awaits_input_ = false;  // Nothing has come since the last heartbeat.
  const size_t max_message_size_;
  const uint32_t stream_window_;
  int64_t idle_frames_left_;
  const int64_t most_idle_frames_;
  // Before the streams, which may hold its header text.
  std::unique_ptr<nghttp2_session, Deleter> http_;
  absl::flat_hash_map<uint32_t, std::unique_ptr<Stream>> streams_;
  List<&Stream::ready_hook> ready_;
  List<&Stream::waiting_hook> waiting_;  // For the budget.
  size_t open_streams_ = 0;
  size_t budget_used_ = 0;
  size_t inbox_bytes_ = 0;
  size_t held_headers_ = 0;
  size_t outbox_bytes_ = 0;
  Stream* heading_ = nullptr;  // Whose block of headers is arriving.
  size_t header_bytes_ = 0;
  // While nghttp2 runs.
  const Buffer* input_ = nullptr;
  Buffer* output_ = nullptr;
  Status failure_;
};

}  // namespace trpc::internal::grpc
