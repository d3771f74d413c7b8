// The client's end of HTTP/1.1: it is full from a request's start to its response's end. The only way to give up a
// request is to close the connection.

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "trpc/codec/http/internal/errors.h"
#include "trpc/codec/http/internal/events.h"
#include "trpc/codec/http/internal/headers.h"
#include "trpc/codec/http/internal/message_reader.h"
#include "trpc/codec/http/internal/message_writer.h"
#include "trpc/codec/http/internal/windows.h"
#include "trpc/codec/http/protocol.h"
#include "trpc/codec/internal/flatten.h"
#include "trpc/codec/internal/header_text.h"

namespace trpc {
namespace internal {
namespace {

using Framing = HttpBodyWriter::Framing;
using Kind = Frame::Kind;

Status BadResponse(const Status& fault) {
  return {fault.code() == StatusCode::kResourceExhausted ? fault.code() : StatusCode::kInternal,
          fmt::format("in the response, {}", fault.message())};
}

// One request and its response.
struct ClientExchange : Pooled {
  // What Decode does next.
  enum class Step : uint8_t { kHead, kWholeBody, kStreamedBody, kAfterEvents };

  explicit ClientExchange(uint32_t window) : windows(window) {}

  uint32_t id = 0;
  bool plain = false;
  bool streams = false;
  bool one_way = false;
  bool is_head = false;
  ContentType content_type = ContentType::kProtobuf;

  // A stream's head waits for its first message or its end, which decide how the body is framed.
  Buffer unsent_head;
  bool usually_has_body = false;
  std::optional<uint64_t> given_length;
  std::optional<HttpBodyWriter> writer;
  bool request_ended = false;

  Step step = Step::kHead;
  bool in_head = false;
  int interim_responses = 0;
  std::unique_ptr<HttpReader> reader;
  Buffer body;
  StreamWindows windows;
  std::optional<EventReader> events;
  // The last event, kept until the body's end frees the connection for the caller's next call.
  Status outcome;
  Metadata trailers;
};

class HttpClientCodec final : public Codec {
 public:
  explicit HttpClientCodec(const CodecOptions& options)
      : max_body_size_(options.max_frame_size), authority_(options.authority), window_(options.stream_window) {}

  Result<bool> Decode(Buffer& input, Frame& frame) override {
    if (exchange_ == nullptr) {
      // Nothing can be told apart on a connection that says what was not asked for.
      state_.retiring |= !input.empty();
      input.Clear();
      return false;
    }
    const uint32_t id = exchange_->id;
    const bool one_way = exchange_->one_way;
    Result<bool> decoded = Next(input, frame);
    if (decoded.ok() && *decoded) {
      frame.id = id;
      frame.one_way = one_way;
    }
    UpdateState();
    return decoded;
  }

  Status Encode(Frame& frame, Buffer& output) override {
    Status status;
    if (frame.kind == Kind::kUnary || frame.kind == Kind::kOpen) {
      status = Begin(frame, output);
    } else if (exchange_ != nullptr && frame.id == exchange_->id) {
      status = Continue(frame, output);
    }
    UpdateState();
    return status;
  }

  void EndInput() override {
    if (exchange_ != nullptr) exchange_->reader->EndInput();
    UpdateState();
  }

 private:
  using Step = ClientExchange::Step;

  void UpdateState() {
    const ClientExchange* const exchange = exchange_.get();
    state_.full = exchange != nullptr;
    state_.has_frames = state_.full && (exchange->windows.owes() || exchange->reader->done());
    state_.paused = state_.full && exchange->step == Step::kStreamedBody && !exchange->windows.may_decode();
    state_.in_head = state_.full && exchange->in_head;
  }

  // Requests.

  Status Begin(Frame& frame, Buffer& output) {
    if (exchange_ != nullptr || state_.retiring) return {StatusCode::kUnavailable, "the connection is busy"};
    if (!frame.attachment.empty()) return {StatusCode::kInvalidArgument, "HTTP cannot carry an attachment"};
    auto exchange = std::make_unique<ClientExchange>(window_);
    exchange->id = frame.id;
    exchange->plain = !frame.method.starts_with('/');
    exchange->streams = frame.kind == Kind::kOpen;
    exchange->one_way = frame.one_way;
    exchange->content_type = frame.format.content_type;
    if (exchange->streams && !exchange->plain && frame.shape != CallShape::kServerStream) {
      return {StatusCode::kUnimplemented,
              "HTTP/1.1 cannot carry a stream of requests: call this method over tRPC or gRPC"};
    }
    if (Status status = BeginHead(frame, *exchange); !status.ok()) return status;
    exchange->reader = HttpReader::ForResponse(exchange->is_head);
    if (exchange->streams) {
      // The writer's first window.
      exchange->windows.OnEncoded(exchange->windows.size());
    } else if (Status status = SendWhole(frame, *exchange, output); !status.ok()) {
      return status;
    }
    exchange_ = std::move(exchange);
    return {};
  }

  Status BeginHead(const Frame& frame, ClientExchange& exchange) const {
    const std::string_view verb = exchange.plain ? frame.metadata.Find(kVerbKey).value_or("") : "POST";
    const std::string_view target = exchange.plain ? frame.metadata.Find(kTargetKey).value_or("") : frame.method;
    if (!IsVisible(target) || !target.starts_with('/')) {
      return {StatusCode::kInvalidArgument, "a path must start with \"/\", with spaces and the like percent-encoded"};
    }
    if (verb.empty() || verb == "CONNECT" || !std::ranges::all_of(verb, [](char c) { return c >= 'A' && c <= 'Z'; })) {
      return {StatusCode::kInvalidArgument, "a verb must be in capitals, and not CONNECT"};
    }
    exchange.is_head = verb == "HEAD";
    exchange.usually_has_body = verb == "POST" || verb == "PUT" || verb == "PATCH";
    Buffer& head = exchange.unsent_head;
    for (const std::string_view part : {verb, std::string_view(" "), target}) head.Append(part);
    head.Append(" HTTP/1.1\r\n");
    if (!exchange.plain || !frame.metadata.Find(":host")) {
      WriteHeader("host", IsVisible(authority_) ? authority_ : "localhost", head);
    }
    if (frame.timeout.count() > 0 && !frame.one_way) {
      WriteHeader("trpc-timeout", std::min<int64_t>(frame.timeout.count(), UINT32_MAX), head);
    }
    if (exchange.plain) {
      exchange.given_length = ParseDecimal<uint64_t>(frame.metadata.Find(kLengthKey).value_or(""));
      return WritePlainMetadata(frame.metadata, head);
    }
    WriteHeader("content-type", MediaTypeOf(frame.format.content_type).name, head);
    if (exchange.streams) WriteHeader("accept", kEventStreamType, head);
    if (!frame.caller.empty()) WriteHeader("trpc-caller", PercentEncode(frame.caller), head);
    if (!frame.callee.empty()) WriteHeader("trpc-callee", PercentEncode(frame.callee), head);
    WriteCallMetadata(frame.metadata, head);
    return {};
  }

  static Status EndHead(HttpBodyWriter writer, ClientExchange& exchange, Buffer& output) {
    writer.Announce(exchange.unsent_head);
    if (Status status = SendHead(exchange.unsent_head, output); !status.ok()) return status;
    exchange.writer = writer;
    return {};
  }

  Status SendWhole(Frame& frame, ClientExchange& exchange, Buffer& output) const {
    const size_t size = frame.body.size();
    if (size > max_body_size_) {
      return {StatusCode::kResourceExhausted,
              fmt::format("a request of {} bytes is over max_packet_size, {}", size, max_body_size_)};
    }
    if (!exchange.plain && frame.format.compression != Compression::kNone && size > 0) {
      WriteHeader("content-encoding", ContentEncodingOf(frame.format.compression), exchange.unsent_head);
    }
    const bool has_body = size > 0 || exchange.usually_has_body;
    if (Status status =
            EndHead(HttpBodyWriter(has_body ? Framing::kLength : Framing::kDropped, size), exchange, output);
        !status.ok()) {
      return status;
    }
    exchange.request_ended = true;
    return exchange.writer->Write(std::move(frame.body), output);
  }

  Status Continue(Frame& frame, Buffer& output) {
    ClientExchange& exchange = *exchange_;
    switch (frame.kind) {
      case Kind::kWindow:
        exchange.windows.OnConsumed(frame.window);
        return {};
      case Kind::kData:
        if (exchange.request_ended) return {StatusCode::kInvalidArgument, "the request has ended"};
        exchange.windows.OnEncoded(frame.body.size());
        return exchange.plain ? SendPiece(frame, output) : SendWhole(frame, exchange, output);
      case Kind::kClose:
        return exchange.request_ended ? Status() : EndRequest(frame, output);
      default:
        state_.retiring |= exchange.writer.has_value();
        exchange_.reset();
        return {};
    }
  }

  Status SendPiece(Frame& frame, Buffer& output) {
    ClientExchange& exchange = *exchange_;
    if (!exchange.writer) {
      const HttpBodyWriter writer(exchange.given_length ? Framing::kLength : Framing::kChunked,
                                  exchange.given_length.value_or(0));
      if (Status status = EndHead(writer, exchange, output); !status.ok()) return status;
    }
    return exchange.writer->Write(std::move(frame.body), output);
  }

  Status EndRequest(Frame& frame, Buffer& output) {
    ClientExchange& exchange = *exchange_;
    if (!exchange.writer) return SendWhole(frame, exchange, output);
    Status status = exchange.writer->End(output);
    exchange.request_ended = status.ok();
    return status;
  }

  // Responses.

  Result<bool> Next(Buffer& input, Frame& frame) {
    ClientExchange& exchange = *exchange_;
    if (exchange.windows.Repay(frame)) return true;
    switch (exchange.step) {
      case Step::kHead:
        return ReadHead(input, frame);
      case Step::kWholeBody:
        return ReadWholeBody(input, frame);
      case Step::kStreamedBody:
        return exchange.plain ? ReadPiece(input, frame) : ReadEvent(input, frame);
      case Step::kAfterEvents:
        break;
    }
    if (Status status = ReadAll(input); !status.ok()) return status;
    if (!exchange.reader->done()) return false;
    frame.status = std::move(exchange.outcome);
    frame.trailers = std::move(exchange.trailers);
    return End(frame);
  }

  Result<bool> ReadHead(Buffer& input, Frame& frame) {
    ClientExchange& exchange = *exchange_;
    for (;; exchange.reader = HttpReader::ForResponse(exchange.is_head)) {
      exchange.in_head |= !input.empty();
      const Result<bool> whole = exchange.reader->ReadHead(input);
      if (!whole.ok()) return BadResponse(whole.status());
      if (!*whole) return false;
      exchange.in_head = false;
      const int http_status = exchange.reader->head().status;
      if (http_status >= 200) break;
      constexpr int kMostInterim = 8;
      if (http_status == 101 || ++exchange.interim_responses > kMostInterim) {
        return Status(StatusCode::kInternal, fmt::format("the server answers only with HTTP status {}", http_status));
      }
    }
    const HttpHead& head = exchange.reader->head();
    if (!exchange.streams || (!exchange.plain && (ReportsFailure(head) || !HasEvents(head)))) {
      if (head.has_body && head.content_length.value_or(0) > max_body_size_) return TooLarge();
      exchange.step = Step::kWholeBody;
      return ReadWholeBody(input, frame);
    }
    if (Status status = ReadMetadata(frame); !status.ok()) return status;
    if (!exchange.plain) {
      exchange.events.emplace(exchange.content_type, max_body_size_);
      frame.metadata.Erase("cache-control");
    }
    exchange.step = Step::kStreamedBody;
    frame.kind = Kind::kOpen;
    frame.format.content_type = exchange.content_type;
    // The writer has its window already, and zero would mean no limit.
    frame.window = 1;
    return true;
  }

  static bool HasEvents(const HttpHead& head) {
    return EqualsIgnoringCase(MainValue(head.headers.Find("content-type").value_or("")), kEventStreamType);
  }

  Status TooLarge() const {
    return {StatusCode::kResourceExhausted, fmt::format("the response is over max_packet_size, {}", max_body_size_)};
  }

  Status ReadMetadata(Frame& frame) const {
    const HttpHead& head = exchange_->reader->head();
    if (exchange_->plain) frame.metadata.Add(kStatusKey, std::to_string(head.status));
    const Status status = (exchange_->plain ? ReadPlainMetadata : ReadCallMetadata)(head.headers, frame.metadata);
    return status.ok() ? status : BadResponse(status);
  }

  Status ReadAll(Buffer& input) {
    ClientExchange& exchange = *exchange_;
    if (Status status = exchange.reader->ReadBody(input, exchange.body, max_body_size_ + 1); !status.ok()) {
      return BadResponse(status);
    }
    return exchange.body.size() > max_body_size_ ? TooLarge() : Status();
  }

  Result<bool> ReadWholeBody(Buffer& input, Frame& frame) {
    ClientExchange& exchange = *exchange_;
    if (Status status = ReadAll(input); !status.ok()) return status;
    if (!exchange.reader->done()) return false;
    frame.format.content_type = ContentType::kRaw;
    frame.status = ReadMetadata(frame);
    if (frame.status.ok() && !exchange.plain) frame.status = ReadOutcome(frame);
    if (frame.status.ok()) frame.body = std::move(exchange.body);
    return End(frame);
  }

  // Of a call whose response is whole.
  Status ReadOutcome(Frame& frame) const {
    const HttpHead& head = exchange_->reader->head();
    if (ReportsFailure(head)) return ReadFailure(head, Flatten(exchange_->body), frame.trailers);
    if (exchange_->streams) return {StatusCode::kInternal, "the response is not a stream of events"};
    const std::optional<std::string_view> content_type = head.headers.Find("content-type");
    const MediaType* const type = content_type ? FindMediaType(*content_type) : &MediaTypeOf(exchange_->content_type);
    if (type == nullptr) {
      return {StatusCode::kInternal,
              fmt::format("the response has Content-Type \"{}\", not a message", PercentEncode(*content_type, 100))};
    }
    const Result<Compression> compression = ReadCompression(head.headers);
    if (!compression.ok()) return BadResponse(compression.status());
    frame.format = {.content_type = type->content_type, .compression = *compression};
    return {};
  }

  Result<bool> ReadPiece(Buffer& input, Frame& frame) {
    ClientExchange& exchange = *exchange_;
    const Result<bool> decoded = exchange.windows.DecodePiece(*exchange.reader, input, max_body_size_, frame);
    if (!decoded.ok()) return BadResponse(decoded.status());
    return *decoded || (exchange.reader->done() && End(frame));
  }

  Result<bool> ReadEvent(Buffer& input, Frame& frame) {
    ClientExchange& exchange = *exchange_;
    while (exchange.windows.may_decode()) {
      const Result<std::string_view> text = exchange.reader->PeekBody(input);
      if (!text.ok()) return BadResponse(text.status());
      if (text->empty()) break;
      std::string_view rest = *text;
      Result<bool> dispatched = exchange.events->Read(rest, frame);
      exchange.reader->SkipBody(text->size() - rest.size(), input);
      if (!dispatched.ok()) return dispatched;
      if (!*dispatched) continue;
      exchange.windows.OnDecoded(frame.body.size());
      if (frame.kind == Kind::kData) return true;
      exchange.outcome = std::move(frame.status);
      exchange.trailers = std::move(frame.trailers);
      frame.Clear();
      exchange.step = Step::kAfterEvents;
      return Next(input, frame);
    }
    if (!exchange.reader->done()) return false;
    frame.status = {StatusCode::kUnavailable, "the stream of events was cut short"};
    return End(frame);
  }

  // Makes `frame` the response's last.
  bool End(Frame& frame) {
    if (exchange_->streams) frame.kind = Kind::kClose;
    state_.retiring |= !exchange_->reader->head().keep_alive || !exchange_->request_ended;
    exchange_.reset();
    return true;
  }

  const size_t max_body_size_;
  const std::string_view authority_;
  const uint32_t window_;
  std::unique_ptr<ClientExchange> exchange_;
};

}  // namespace
}  // namespace internal

std::unique_ptr<Codec> HttpProtocol::NewClientCodec(const CodecOptions& options) const {
  return std::make_unique<internal::HttpClientCodec>(options);
}

}  // namespace trpc
