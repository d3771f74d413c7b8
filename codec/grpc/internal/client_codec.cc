#include "trpc/codec/grpc/internal/client_codec.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "trpc/codec/internal/header_text.h"
#include "trpc/codec/wire_code.h"

namespace trpc::internal::grpc {
namespace {

// HTTP/2's ids end at 2^31, and this leaves room for the calls that are on their way here.
constexpr int32_t kLastStreamId = 2'000'000'000;

bool IsVisible(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c < '\x7f'; });
}

// A Unix socket's path is no authority, and gRPC's own clients say "localhost" for one.
std::string_view AuthorityOf(std::string_view target) {
  const bool valid = nghttp2_check_authority(reinterpret_cast<const uint8_t*>(target.data()), target.size()) != 0;
  return valid && !target.empty() ? target : "localhost";
}

Status Undecodable(std::string message) {
  return Status(StatusCode::kInternal, std::move(message)).WithWireCode(wire_code::kClientDecode);
}

}  // namespace

struct ClientCodec::Call final : Stream {
  bool window_due = false;
  bool has_headers = false;
  bool open_due = false;
  bool has_status = false;  // From the server, to be given after its messages. Any other is given at once.
  Status server_status;
};

ClientCodec::ClientCodec(const CodecOptions& options)
    : Session(End::kClient, options), authority_(AuthorityOf(options.authority)), secure_(options.secure) {}

Status ClientCodec::Encode(Frame& frame, Buffer& /*output*/) {
  if (frame.kind == Frame::Kind::kUnary || frame.kind == Frame::Kind::kOpen) return Start(frame);
  Stream* stream = Lookup(frame.id);
  if (stream == nullptr || stream->done) return {};
  Status status = EncodeFor(static_cast<Call&>(*stream), frame);
  FreeIfOver(*stream);
  return status;
}

Status ClientCodec::Start(Frame& frame) {
  if (Status status = CheckSendable(frame); !status.ok()) return status;
  if (!frame.method.starts_with('/') || !IsVisible(frame.method)) {
    return {StatusCode::kInvalidArgument, "a gRPC method's name is a path, such as /package.Service/Method"};
  }
  const std::string_view encoding = EncodingName(frame.format.compression);
  if (frame.format.compression != Compression::kNone && encoding.empty()) {
    return {StatusCode::kInvalidArgument, "gRPC compresses only with gzip and zlib"};
  }
  if (Lookup(frame.id) != nullptr) return {StatusCode::kInternal, "the call's id is in use"};
  Metadata own;
  if (Status status = AddLimitedHeaders(frame.metadata, own); !status.ok()) return status;

  HeaderList headers;
  headers.AddConstant(":method", "POST");
  headers.AddConstant(":scheme", secure_ ? "https" : "http");
  headers.Add(":path", frame.method);
  headers.AddConstant(":authority", authority_);
  headers.AddConstant("te", "trailers");
  const std::string timeout = frame.timeout.count() > 0 ? FormatTimeout(frame.timeout) : std::string();
  if (!timeout.empty()) headers.Add("grpc-timeout", timeout);
  headers.AddConstant("content-type", ContentTypeName(frame.format.content_type));
  if (!encoding.empty()) headers.AddConstant("grpc-encoding", encoding);
  headers.AddConstant("grpc-accept-encoding", kAcceptedEncodings);
  headers.AddConstant("user-agent", "grpc-c++-trpc");
  if (!frame.caller.empty() && IsVisible(frame.caller)) headers.Add("trpc-caller", frame.caller);
  if (!frame.callee.empty() && IsVisible(frame.callee)) headers.Add("trpc-callee", frame.callee);
  if (frame.one_way) headers.AddConstant(kCallTypeHeader, kOneWayCall);
  headers.AddAll(own);

  auto owned = std::make_unique<Call>();
  Call& call = *owned;
  const nghttp2_data_provider data = DataOf(call);
  call.http_id =
      nghttp2_submit_request(http(), nullptr, headers.data(), headers.size(), &data, static_cast<Stream*>(&call));
  if (call.http_id < 0) return {StatusCode::kUnavailable, nghttp2_strerror(call.http_id)};
  if (call.http_id > kLastStreamId) state_.retiring = true;
  call.id = frame.id;
  call.unary = frame.kind == Frame::Kind::kUnary;
  call.done = frame.one_way;
  call.input_format.content_type = frame.format.content_type;
  call.output_compression = frame.format.compression;
  StartWindow(call);
  Add(std::move(owned));
  if (call.unary) {
    Send(call, frame);
    EndOutput(call);
  } else {
    call.window_due = true;
    MarkReady(call);
  }
  FreeIfOver(call);
  return {};
}

Status ClientCodec::EncodeFor(Call& call, Frame& frame) {
  // What is sent after the server has ended the call goes nowhere. Its status is on its way to the sender.
  const bool sends = !call.closed && !call.output_ended;
  switch (frame.kind) {
    case Frame::Kind::kData: {
      Status status = CheckSendable(frame);
      if (status.ok()) status = Conform(frame, call.output_compression);
      if (status.ok() && sends) Send(call, frame);
      return status;
    }
    case Frame::Kind::kWindow:
      Consume(call, frame.window);
      return {};
    case Frame::Kind::kClose:
      if (sends) EndOutput(call);
      return {};
    default:
      Reset(call, NGHTTP2_CANCEL);
      return {};
  }
}

Stream* ClientCodec::BeginHeaders(const nghttp2_frame& frame) {
  auto* stream = static_cast<Stream*>(nghttp2_session_get_stream_user_data(http(), frame.hd.stream_id));
  if (stream == nullptr || stream->done) return nullptr;
  block_ = {};
  block_.last = (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  return stream;
}

void ClientCodec::ReadHeader(Stream& stream, std::string_view name, nghttp2_rcbuf* value) {
  const std::string_view text = View(value);
  if (name == ":status") {
    std::from_chars(text.data(), text.data() + text.size(), block_.http_status);
  } else if (name == "content-type") {
    const std::optional<ContentType> type = ParseContentType(text);
    block_.is_grpc = type.has_value();
    if (!type) block_.other_content_type = text.substr(0, kLongestQuote);
    // Many servers name no subtype, whatever they were asked in.
    if (type == ContentType::kJson) stream.input_format.content_type = *type;
  } else if (name == "grpc-encoding") {
    const std::optional<Compression> compression = ParseEncoding(text);
    stream.input_format.compression = compression.value_or(Compression::kNone);
    if (!compression) {
      stream.status = Undecodable(fmt::format("the reply's grpc-encoding \"{}\" is not one of {}",
                                              PercentEncode(text, kLongestQuote), kAcceptedEncodings));
    }
  } else if (block_.http_status >= 200 && !block_.status.Read(name, text)) {
    if (const Status status = AddMetadata(name, text, block_.last ? stream.trailers : stream.metadata); !status.ok()) {
      stream.status = Undecodable(std::string(status.message()));
    }
  }
}

void ClientCodec::EndHeaders(Stream& stream) {
  auto& call = static_cast<Call&>(stream);
  if (block_.http_status < 200) return;
  const bool first = !std::exchange(call.has_headers, true);
  const bool foreign = first && (block_.http_status != 200 || !block_.is_grpc);
  std::optional<Status> status = block_.status.Take();
  if (status && (block_.last || (foreign && !status->ok()))) {
    call.has_status = block_.last;
    (block_.last ? call.server_status : call.status) = *std::move(status);
  } else if (foreign) {
    call.status = {CodeOfHttpStatus(block_.http_status),
                   fmt::format("the answer is not gRPC: HTTP status {}, content-type \"{}\"", block_.http_status,
                               PercentEncode(block_.other_content_type))};
  }
  call.open_due |= first && !block_.last && !call.unary;
  MarkReady(call);
}

void ClientCodec::OnClosed(Stream& stream, uint32_t error_code) {
  const auto& call = static_cast<Call&>(stream);
  if (!stream.input_ended && stream.status.ok()) {
    stream.status = StatusOfReset(error_code).WithWireCode(wire_code::kNetwork);
    // A server that has begun to answer has run the call, whatever it says.
    if (call.has_headers) stream.status = std::move(stream.status).Relayed();
  }
  MarkReady(stream);
}

bool ClientCodec::Next(Stream& stream, Frame& frame) {
  auto& call = static_cast<Call&>(stream);
  if (!call.status.ok() && !call.closed) return Conclude(call, std::move(call.status), frame);
  if (std::exchange(call.window_due, false)) {
    frame.kind = Frame::Kind::kWindow;
    frame.window = kSendWindow / 2;
    return true;
  }
  if (std::exchange(call.open_due, false)) {
    frame.kind = Frame::Kind::kOpen;
    frame.window = kSendWindow / 2;
    frame.format = call.input_format;
    frame.metadata = std::move(call.metadata);
    call.metadata.Clear();
    return true;
  }
  if (!call.unary && TakeSendWindow(call, frame)) return true;
  if (call.unary && !call.server_status.ok()) return Conclude(call, std::move(call.server_status), frame);
  const Result<bool> has_message = HasMessage(call);
  if (has_message.ok() && *has_message && !call.unary) {
    frame.kind = Frame::Kind::kData;
    TakeMessage(call, frame);
    return true;
  }
  // The messages that arrived whole before a reset have been given.
  if (!call.status.ok()) return Conclude(call, std::move(call.status), frame);
  if (!has_message.ok()) {
    // A server that fails part-way through a message knows best why.
    if (!call.server_status.ok()) return Conclude(call, std::move(call.server_status), frame);
    return Conclude(call, Status(has_message.status()).WithWireCode(wire_code::kClientDecode), frame);
  }
  if (!call.input_ended || (!call.unary && !call.inbox.empty())) return false;
  if (!call.has_status) return Conclude(call, Undecodable("the server ended the call without a grpc-status"), frame);
  if (call.unary && !*has_message) return Conclude(call, Undecodable("the reply has no message"), frame);
  if (call.unary) TakeMessage(call, frame);
  return Conclude(call, std::move(call.server_status), frame);
}

bool ClientCodec::Conclude(Call& call, Status status, Frame& frame) {
  frame.kind = call.unary ? Frame::Kind::kUnary : Frame::Kind::kClose;
  frame.status = std::move(status);
  if (!call.metadata.empty()) frame.metadata = std::move(call.metadata);
  if (!call.trailers.empty()) frame.trailers = std::move(call.trailers);
  Reset(call, NGHTTP2_CANCEL);
  return true;
}

void ClientCodec::UpdateState() {
  state_.full = open_streams() >= nghttp2_session_get_remote_settings(http(), NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

}  // namespace trpc::internal::grpc
