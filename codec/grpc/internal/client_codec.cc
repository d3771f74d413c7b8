#include "trpc/codec/grpc/internal/client_codec.h"

#include <fmt/core.h>

#include <charconv>
#include <utility>

#include "trpc/codec/internal/header_text.h"
#include "trpc/codec/wire_code.h"

namespace trpc::internal::grpc {
namespace {

// HTTP/2's ids end at 2^31, and this leaves room for the calls that are on their way here.
constexpr int32_t kLastStreamId = 2'000'000'000;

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
  // The last of a stream's opening frames that Decode has given.
  enum class Told : uint8_t { kNothing, kFirstWindow, kOpen };

  bool failed_on_server() const { return server_status && !server_status->ok(); }

  Told told = Told::kNothing;
  bool has_headers = false;
  bool accepted = false;  // Its first headers did not also end it.
  // Given after the messages, whereas this side's own `status` does not wait for them.
  std::optional<Status> server_status;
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
  if (IsVisible(frame.caller)) headers.Add("trpc-caller", frame.caller);
  if (IsVisible(frame.callee)) headers.Add("trpc-callee", frame.callee);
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
  if (status && block_.last) {
    call.server_status = std::move(status);
  } else if (status && foreign && !status->ok()) {
    call.status = *std::move(status);
  } else if (foreign) {
    call.status = {CodeOfHttpStatus(block_.http_status),
                   fmt::format("the answer is not gRPC: HTTP status {}, content-type \"{}\"", block_.http_status,
                               PercentEncode(block_.other_content_type))};
  }
  call.accepted |= first && !block_.last;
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
  // After a reset, on the other hand, the messages that arrived whole are given first.
  if (!call.status.ok() && !call.closed) return Conclude(call, std::move(call.status), frame);
  return call.unary ? NextOfUnary(call, frame) : NextOfStream(call, frame);
}

bool ClientCodec::NextOfUnary(Call& call, Frame& frame) {
  if (call.failed_on_server()) return Conclude(call, *call.server_status, frame);
  const Result<bool> has_message = HasMessage(call);
  std::optional<Status> outcome = OutcomeOf(call, has_message.status());
  if (!outcome) return false;
  if (!outcome->ok()) return Conclude(call, *std::move(outcome), frame);
  if (!*has_message) return Conclude(call, Undecodable("the reply has no message"), frame);
  TakeMessage(call, frame);
  return Conclude(call, {}, frame);
}

bool ClientCodec::NextOfStream(Call& call, Frame& frame) {
  // Its writer gets half of the window at once, and the rest when the server has accepted it.
  if (call.told == Call::Told::kNothing) {
    call.told = Call::Told::kFirstWindow;
    frame.kind = Frame::Kind::kWindow;
    frame.window = kSendWindow / 2;
    return true;
  }
  if (call.told == Call::Told::kFirstWindow && call.accepted) {
    call.told = Call::Told::kOpen;
    frame.kind = Frame::Kind::kOpen;
    frame.window = kSendWindow / 2;
    frame.format = call.input_format;
    frame.metadata = std::exchange(call.metadata, {});
    return true;
  }
  if (TakeSendWindow(call, frame)) return true;
  const Result<bool> has_message = HasMessage(call);
  if (has_message.ok() && *has_message) {
    frame.kind = Frame::Kind::kData;
    TakeMessage(call, frame);
    return true;
  }
  std::optional<Status> outcome = OutcomeOf(call, has_message.status());
  return outcome && Conclude(call, *std::move(outcome), frame);
}

std::optional<Status> ClientCodec::OutcomeOf(const Call& call, const Status& fault) {
  if (!call.status.ok()) return call.status;
  if (!fault.ok()) {
    // A server that fails part-way through a message knows best why.
    return call.failed_on_server() ? *call.server_status : Status(fault).WithWireCode(wire_code::kClientDecode);
  }
  // What a stream's inbox still holds waits for its reader to make room.
  if (!call.input_ended || (!call.unary && !call.inbox.empty())) return std::nullopt;
  return call.server_status ? *call.server_status : Undecodable("the server ended the call without a grpc-status");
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
