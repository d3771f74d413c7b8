#include "trpc/codec/grpc/internal/server_codec.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "trpc/codec/grpc/internal/headers.h"
#include "trpc/codec/internal/header_text.h"
#include "trpc/codec/wire_code.h"

namespace trpc::internal::grpc {
namespace {

constexpr std::array<uint8_t, 8> kDrainPing = {'d', 'r', 'a', 'i', 'n', 'i', 'n', 'g'};

// A header's value, kept without copying it.
class HeldText {
 public:
  void Hold(nghttp2_rcbuf* text) {
    nghttp2_rcbuf_incref(text);
    text_.reset(text);
  }
  std::string_view view() const { return text_ ? View(text_.get()) : std::string_view(); }

 private:
  struct Release {
    void operator()(nghttp2_rcbuf* text) const { nghttp2_rcbuf_decref(text); }
  };
  std::unique_ptr<nghttp2_rcbuf, Release> text_;
};

Status EncodeFailure(Status cause) { return std::move(cause).WithWireCode(wire_code::kServerEncode); }

}  // namespace

struct ServerCodec::Request final : Stream {
  // What Decode has told the connection. The end is a stream's kClose, or a unary call's kCancel.
  enum class Told : uint8_t { kNothing, kStart, kEnd };

  bool announced() const { return told != Told::kNothing; }
  bool Accepts(Compression compression) const {
    if (compression == Compression::kGzip && accepts_gzip) return true;
    if (compression == Compression::kZlib && accepts_zlib) return true;
    return compression == input_format.compression;
  }

  Told told = Told::kNothing;
  bool is_post = false;
  bool is_grpc = false;
  bool one_way = false;
  bool accepts_gzip = false;
  bool accepts_zlib = false;
  bool headers_sent = false;
  CallShape shape = CallShape::kUnary;
  std::chrono::milliseconds timeout{0};
  // Until it is announced.
  struct Names {
    size_t size() const { return method.view().size() + caller.view().size() + callee.view().size(); }
    HeldText method;
    HeldText caller;
    HeldText callee;
  } names;
};

ServerCodec::ServerCodec(const CodecOptions& options) : Session(End::kServer, options), methods_(options.methods) {
  state_.may_cancel = true;
  state_.interleaves = true;
}

Stream* ServerCodec::BeginHeaders(const nghttp2_frame& frame) {
  if (frame.headers.cat != NGHTTP2_HCAT_REQUEST) return nullptr;
  auto owned = std::make_unique<Request>();
  Request* request = owned.get();
  request->id = request->http_id = frame.hd.stream_id;
  nghttp2_session_set_stream_user_data(http(), request->http_id, static_cast<Stream*>(request));
  Add(std::move(owned));
  return request;
}

void ServerCodec::ReadHeader(Stream& stream, std::string_view name, nghttp2_rcbuf* value) {
  auto& request = static_cast<Request&>(stream);
  const std::string_view text = View(value);
  if (name.starts_with(':')) {
    if (name == ":path") request.names.method.Hold(value);
    if (name == ":method") request.is_post = text == "POST";
  } else if (name == "content-type") {
    const std::optional<ContentType> type = ParseContentType(text);
    request.is_grpc = type.has_value();
    request.input_format.content_type = type.value_or(ContentType::kProtobuf);
  } else if (name == "grpc-timeout") {
    const std::optional<std::chrono::milliseconds> timeout = ParseTimeout(text);
    if (!timeout) {
      request.status = {StatusCode::kInternal,
                        fmt::format("grpc-timeout \"{}\" is malformed", text.substr(0, kLongestQuote))};
    } else if (timeout->count() != 0) {
      request.timeout = *timeout;
    } else {
      request.status = Status(StatusCode::kDeadlineExceeded, "the caller's deadline passed")
                           .WithWireCode(wire_code::kCallerDeadline);
    }
  } else if (name == "grpc-encoding") {
    const std::optional<Compression> compression = ParseEncoding(text);
    request.input_format.compression = compression.value_or(Compression::kNone);
    if (!compression) {
      request.status = {StatusCode::kUnimplemented, fmt::format("grpc-encoding \"{}\" is not one of {}",
                                                                text.substr(0, kLongestQuote), kAcceptedEncodings)};
    }
  } else if (name == "grpc-accept-encoding") {
    request.accepts_gzip = text.find(EncodingName(Compression::kGzip)) != std::string_view::npos;
    request.accepts_zlib = text.find(EncodingName(Compression::kZlib)) != std::string_view::npos;
  } else if (name == "trpc-caller") {
    request.names.caller.Hold(value);
  } else if (name == "trpc-callee") {
    request.names.callee.Hold(value);
  } else if (name == kCallTypeHeader) {
    request.one_way = text == kOneWayCall;
  } else if (Status status = AddMetadata(name, text, request.metadata); !status.ok()) {
    request.status = std::move(status);
  } else if (request.metadata.byte_size() > kMaxHeaderBytes) {
    // Each of a header's joined values has a copy of its name.
    request.metadata.Clear();
    request.status = {StatusCode::kResourceExhausted,
                      fmt::format("the metadata is over the limit of {} bytes", kMaxHeaderBytes)};
  }
}

void ServerCodec::EndHeaders(Stream& stream) {
  auto& request = static_cast<Request&>(stream);
  if (!request.is_post || !request.is_grpc) [[unlikely]] {
    // An HTTP status, so that a client that is not gRPC's does not take the answer for success.
    HeaderList headers;
    headers.AddConstant(":status", request.is_grpc ? "405" : "415");
    if (request.is_grpc) headers.AddConstant("allow", "POST");
    headers.AddConstant("grpc-status", "13");
    headers.AddConstant("grpc-message", "HTTP/2 here is for gRPC: POST with the content-type application/grpc");
    nghttp2_submit_response(http(), request.http_id, headers.data(), headers.size(), nullptr);
    Finish(request);
  } else if (!request.status.ok()) [[unlikely]] {
    Conclude(request, request.status);
  } else {
    request.shape = ShapeOf(request.names.method.view());
    request.unary = request.shape == CallShape::kUnary;
    HoldHeaders(request, request.metadata.byte_size() + request.names.size());
    StartWindow(request);
    MarkReady(request);
  }
}

CallShape ServerCodec::ShapeOf(std::string_view method) {
  if (methods_ == nullptr) return CallShape::kUnary;
  if (method != last_method_) {
    const std::optional<CallShape> shape = methods_->ShapeOf(method);
    // The client of an unknown method may be waiting to hear from us first, so it is refused without its message.
    if (!shape) return CallShape::kBidiStream;
    last_shape_ = *shape;
    last_method_ = method;
  }
  return last_shape_;
}

void ServerCodec::OnClosed(Stream& stream, uint32_t error_code) {
  if (!static_cast<Request&>(stream).announced()) {
    Finish(stream);
    return;
  }
  stream.status = Status(StatusCode::kCancelled,
                         fmt::format("the client reset the stream with {}", nghttp2_http2_strerror(error_code)))
                      .WithWireCode(wire_code::kCancelled);
  MarkReady(stream);
}

bool ServerCodec::Next(Stream& stream, Frame& frame) {
  auto& request = static_cast<Request&>(stream);
  if (request.closed) {
    Finish(request);
    return Abandon(request, std::move(request.status), frame);
  }
  return request.unary ? NextOfUnary(request, frame) : NextOfStream(request, frame);
}

bool ServerCodec::NextOfUnary(Request& request, Frame& frame) {
  if (request.announced()) {
    // A gRPC client gives up its calls by closing. The reply is still sent, in case it has only stopped writing.
    if (!peer_gone() || request.told == Request::Told::kEnd) return false;
    request.told = Request::Told::kEnd;
    return Abandon(request, {}, frame);
  }
  if (failed()) [[unlikely]] {
    Finish(request);
    return false;
  }
  const Result<bool> has_message = request.status.ok() ? HasMessage(request) : Result<bool>(request.status);
  if (!has_message.ok()) {
    Conclude(request, has_message.status());
    return false;
  }
  if (!*has_message) {
    if (request.input_ended) Conclude(request, {StatusCode::kInternal, "the call has no message"});
    return false;
  }
  TakeMessage(request, frame);
  Announce(request, frame);
  frame.one_way = request.one_way;
  if (request.one_way) Conclude(request, {});
  return true;
}

bool ServerCodec::NextOfStream(Request& request, Frame& frame) {
  if (failed()) [[unlikely]] {
    Finish(request);
    return Abandon(request, {StatusCode::kCancelled, "the connection has failed"}, frame);
  }
  if (!request.announced() && request.status.ok()) {
    Announce(request, frame);
    frame.kind = Frame::Kind::kOpen;
    frame.shape = request.shape;
    frame.format = request.input_format;
    frame.window = kSendWindow;
    return true;
  }
  if (TakeSendWindow(request, frame)) return true;
  Result<bool> has_message = request.status.ok() ? HasMessage(request) : Result<bool>(request.status);
  if (!has_message.ok()) {
    Abort(request, has_message.status());
    return Abandon(request, std::move(has_message).status(), frame);
  }
  if (*has_message) {
    frame.kind = Frame::Kind::kData;
    TakeMessage(request, frame);
    return true;
  }
  if (!request.input_ended || !request.inbox.empty() || request.told == Request::Told::kEnd) return false;
  request.told = Request::Told::kEnd;
  frame.kind = Frame::Kind::kClose;
  return true;
}

void ServerCodec::Announce(Request& request, Frame& frame) {
  request.told = Request::Told::kStart;
  frame.timeout = request.timeout;
  if (!request.metadata.empty()) frame.metadata = std::move(request.metadata);
  const Request::Names names = std::move(request.names);
  frame.KeepNames(names.method.view(), names.caller.view(), names.callee.view());
  HoldHeaders(request, 0);
}

bool ServerCodec::Abandon(const Request& request, Status status, Frame& frame) {
  if (!request.announced()) return false;
  frame.kind = request.unary ? Frame::Kind::kCancel : Frame::Kind::kReset;
  if (!request.unary) frame.status = std::move(status);
  return true;
}

Status ServerCodec::Encode(Frame& frame, Buffer& /*output*/) {
  Stream* stream = Lookup(frame.id);
  if (stream == nullptr || stream->done || stream->closed) {
    // A handler ran for it, so its reset was no part of a flood.
    if (frame.kind == Frame::Kind::kUnary || frame.kind == Frame::Kind::kClose) Earn(4);
    return {};
  }
  Status status = EncodeFor(static_cast<Request&>(*stream), frame);
  FreeIfOver(*stream);
  return status;
}

Status ServerCodec::EncodeFor(Request& request, Frame& frame) {
  switch (frame.kind) {
    case Frame::Kind::kOpen:
      if (frame.status.ok()) return SendHeaders(request, frame);
      [[fallthrough]];
    case Frame::Kind::kUnary:
    case Frame::Kind::kClose:
      SendReply(request, frame);
      return {};
    case Frame::Kind::kData:
      return SendMessage(request, frame);
    case Frame::Kind::kWindow:
      Consume(request, frame.window);
      return {};
    default:
      Abort(request, frame.status.ok() ? Status(StatusCode::kCancelled, "the server reset the stream") : frame.status);
      return {};
  }
}

Status ServerCodec::SendHeaders(Request& request, const Frame& frame) {
  if (request.headers_sent) return {};
  HeaderList headers;
  headers.AddConstant(":status", "200");
  headers.AddConstant("content-type", ContentTypeName(request.input_format.content_type));
  if (frame.format.compression != Compression::kNone && request.Accepts(frame.format.compression)) {
    request.output_compression = frame.format.compression;
    headers.AddConstant("grpc-encoding", EncodingName(request.output_compression));
  }
  Metadata own;
  if (!frame.metadata.empty()) {
    if (Status status = AddLimitedHeaders(frame.metadata, own); !status.ok()) return status;
    headers.AddAll(own);
  }
  const nghttp2_data_provider data = DataOf(request);
  nghttp2_submit_response(http(), request.http_id, headers.data(), headers.size(), &data);
  request.headers_sent = true;
  return {};
}

Status ServerCodec::SendMessage(Request& request, Frame& frame) {
  Status status = CheckSendable(frame);
  if (status.ok()) status = SendHeaders(request, frame);
  if (status.ok()) status = Conform(frame, request.output_compression);
  if (status.ok()) Send(request, frame);
  return status;
}

void ServerCodec::SendReply(Request& request, Frame& frame) {
  // gRPC's own clients repeat such a call on another connection, with no retry policy.
  if (phase_ != Phase::kServing && frame.status.not_run() && frame.status.code() == StatusCode::kUnavailable) {
    Reset(request, NGHTTP2_REFUSED_STREAM);
    return;
  }
  Metadata trailers;
  Status status = frame.trailers.empty() ? Status() : AddLimitedHeaders(frame.trailers, trailers);
  if (status.ok() && frame.kind == Frame::Kind::kUnary && frame.status.ok()) {
    status = SendMessage(request, frame);
  } else if (status.ok() && !frame.metadata.empty()) {
    status = SendHeaders(request, frame);
  }
  status.ok() ? Conclude(request, frame.status, trailers) : Conclude(request, EncodeFailure(std::move(status)));
}

void ServerCodec::Conclude(Request& request, const Status& status, const Metadata& trailers) {
  // Left empty for a bare success.
  if (!status.ok() || !trailers.empty()) {
    AddStatusHeaders(status, request.trailers);
    if (status.code() == StatusCode::kUnimplemented) request.trailers.Add("grpc-accept-encoding", kAcceptedEncodings);
    request.trailers.AddAll(trailers);
  }
  Finish(request);
  // Trailers need no window, so they do not wait for nghttp2 to ask for data.
  request.outbox.empty() ? static_cast<void>(SubmitTrailers(request)) : EndOutput(request);
}

bool ServerCodec::SubmitTrailers(Stream& stream) {
  const auto& request = static_cast<Request&>(stream);
  HeaderList headers;
  if (!request.headers_sent) {
    headers.AddConstant(":status", "200");
    headers.AddConstant("content-type", ContentTypeName(request.input_format.content_type));
  }
  request.trailers.empty() ? headers.AddConstant("grpc-status", "0") : headers.AddAll(request.trailers);
  nghttp2_submit_trailer(http(), request.http_id, headers.data(), headers.size());
  return true;
}

void ServerCodec::Abort(Request& request, const Status& status) {
  if (request.outbox.empty()) {
    Conclude(request, status);
  } else if (status.code() == StatusCode::kResourceExhausted) {
    Reset(request, NGHTTP2_ENHANCE_YOUR_CALM);
  } else {
    Reset(request, status.code() == StatusCode::kInternal ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL);
  }
}

void ServerCodec::ShedInput(size_t size, size_t header_size, const Status& cause) {
  // However short memory is, a request with the largest headers must be able to wait for its message.
  header_size = std::max(header_size, 2 * kMaxHeaderBytes);
  if (state_.held_input <= size && held_headers() <= header_size) return;
  std::vector<Request*> holders;
  for (const auto& [id, stream] : streams()) {
    if (!stream->inbox.empty() || stream->held_headers > 0) holders.push_back(static_cast<Request*>(stream.get()));
  }
  // Those that would free little go last. Before them go the calls that have not run, and the oldest are left to
  // finish.
  std::ranges::sort(holders, {}, [](const Request* request) {
    constexpr size_t kLittle = 16 << 10;
    return std::tuple(request->inbox.size() + request->held_headers < kLittle, request->announced(), -request->http_id);
  });
  for (Request* request : holders) {
    if (state_.held_input > size || (held_headers() > header_size && !request->announced())) Shed(*request, cause);
  }
}

void ServerCodec::Shed(Request& request, const Status& cause) {
  request.status = request.announced() ? cause : Status(cause).WithNotRun();
  request.names = {};
  DropInput(request);
  MarkReady(request);
  FreeIfOver(request);
}

void ServerCodec::Drain() {
  if (phase_ != Phase::kServing) return;
  phase_ = Phase::kWarned;
  nghttp2_submit_shutdown_notice(http());
}

// Not with the notice, since nghttp2 would send the ping first.
void ServerCodec::OnGoAwaySent() {
  if (phase_ == Phase::kWarned) nghttp2_submit_ping(http(), NGHTTP2_FLAG_NONE, kDrainPing.data());
}

void ServerCodec::OnPingAck(const uint8_t* payload) {
  if (phase_ != Phase::kWarned || !std::equal(kDrainPing.begin(), kDrainPing.end(), payload)) return;
  GoAway();
}

void ServerCodec::EncodeTimeout(Buffer& output) {
  GoAway();
  Flush(output);
}

void ServerCodec::GoAway() {
  phase_ = Phase::kGoneAway;
  nghttp2_submit_goaway(http(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(http()), NGHTTP2_NO_ERROR,
                        nullptr, 0);
}

void ServerCodec::UpdateState() { state_.retiring = phase_ == Phase::kGoneAway && open_streams() == 0; }

}  // namespace trpc::internal::grpc
