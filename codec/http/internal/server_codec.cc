// The server's end of HTTP/1.1. It decodes a request only once the one before has been answered, so pipelined requests
// run in order and wait in the socket. Between requests it holds no memory.

#include <fmt/core.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "trpc/codec/compression.h"
#include "trpc/codec/http/internal/errors.h"
#include "trpc/codec/http/internal/events.h"
#include "trpc/codec/http/internal/headers.h"
#include "trpc/codec/http/internal/message_reader.h"
#include "trpc/codec/http/internal/message_writer.h"
#include "trpc/codec/http/internal/server_request.h"
#include "trpc/codec/http/internal/windows.h"
#include "trpc/codec/http/protocol.h"
#include "trpc/codec/wire_code.h"

namespace trpc {
namespace internal {
namespace {

using Form = ServerRequest::Form;
using Framing = HttpBodyWriter::Framing;
using Kind = Frame::Kind;

// A body that is read whole gets as long for each this many bytes as a head does.
constexpr size_t kBodyStep = size_t{4} << 10;

// A response that cannot be written is not the client's doing.
Status OwnFault(const Status& cause) { return {StatusCode::kInternal, std::string(cause.message())}; }

// One request and its response.
struct ServerExchange : Pooled {
  // What Decode does next.
  enum class Step : uint8_t { kHead, kWholeBody, kOnlyMessage, kStreamedBody, kHalfClose, kReset, kWait };

  explicit ServerExchange(uint32_t window) : windows(window) {}

  const HttpHead& head() const { return reader->head(); }
  bool streams() const {
    return step > Step::kWholeBody && (request.form == Form::kEvents || request.form == Form::kStreamedRoute);
  }

  const std::unique_ptr<HttpReader> reader = HttpReader::ForRequest();
  Step step = Step::kHead;
  bool owes_continue = false;
  bool body_advanced = false;
  bool keep_alive = false;
  ServerRequest request;
  Buffer body;
  StreamWindows windows;
  // Once the response's head is written.
  std::optional<HttpBodyWriter> writer;
  // What ends the connection, until Flush has told the client.
  Status fault;
};

class HttpServerCodec final : public Codec {
 public:
  explicit HttpServerCodec(const CodecOptions& options)
      : max_body_size_(options.max_frame_size), routes_(options.http_routes), window_(options.stream_window) {}

  Result<bool> Decode(Buffer& input, Frame& frame) override {
    Result<bool> decoded = Next(input, frame);
    if (!decoded.ok()) {
      // HTTP has an answer for every fault, so none is the connection's to report.
      Abandon(decoded.status());
      state_.drops_input = true;
      return Decode(input, frame);
    }
    if (*decoded) frame.id = id_;
    UpdateState();
    return decoded;
  }

  Status Encode(Frame& frame, Buffer& output) override {
    if (exchange_ == nullptr || frame.id != id_ || exchange_->step <= Step::kWholeBody || state_.retiring) return {};
    if (exchange_->owes_continue) Flush(output);
    Status status = Answer(frame, output);
    UpdateState();
    return status;
  }

  void Flush(Buffer& output) override {
    if (exchange_ == nullptr) return;
    if (std::exchange(exchange_->owes_continue, false)) output.Append("HTTP/1.1 100 Continue\r\n\r\n");
    if (exchange_->fault.ok()) return;
    const Status fault = std::exchange(exchange_->fault, {});
    if (!exchange_->writer) std::ignore = WriteFailure(fault.app_code(), Status(fault).WithAppCode(0), Frame(), output);
  }

  void Drain() override { draining_ = true; }

  void EndInput() override {
    if (exchange_ == nullptr || state_.retiring || exchange_->reader->done()) return;
    Abandon(HttpFault(400, "the connection ended within the request"));
    UpdateState();
  }

  void EncodeTimeout(Buffer& output) override {
    if (exchange_ == nullptr || state_.retiring || exchange_->step > Step::kWholeBody) return;
    Abandon(HttpFault(408, "the request did not arrive in time"));
    Flush(output);
  }

 private:
  using Step = ServerExchange::Step;

  void UpdateState() {
    const ServerExchange* const exchange = exchange_.get();
    const Step step = exchange != nullptr ? exchange->step : Step::kHead;
    const bool active = exchange != nullptr && !state_.retiring;
    state_.has_frames =
        step == Step::kReset ||
        (active && (step == Step::kOnlyMessage || step == Step::kHalfClose || exchange->windows.owes()));
    state_.paused = active && (step == Step::kWait || (step == Step::kStreamedBody && !exchange->windows.may_decode()));
    state_.in_head = active && (step == Step::kHead || (step == Step::kWholeBody && !exchange->body_advanced));
    state_.held_input = active && step <= Step::kWholeBody ? exchange->reader->head_size() + exchange->body.size() : 0;
  }

  // Ends the connection, with `fault` as the response if none has begun.
  void Abandon(Status fault) {
    exchange_->step = exchange_->streams() ? Step::kReset : Step::kWait;
    exchange_->fault = std::move(fault);
    exchange_->keep_alive = exchange_->owes_continue = false;
    exchange_->body.Clear();
    state_.retiring = true;
  }

  // Requests.

  Result<bool> Next(Buffer& input, Frame& frame) {
    if (state_.retiring) {
      state_.drops_input |= !input.empty();
      input.Clear();
      if (exchange_ == nullptr || std::exchange(exchange_->step, Step::kWait) != Step::kReset) return false;
      frame.kind = Kind::kReset;
      frame.status = {StatusCode::kCancelled, "the request's body is broken or was cut short"};
      return true;
    }
    if (exchange_ == nullptr && !BeginExchange(input)) return false;
    ServerExchange& exchange = *exchange_;
    if (exchange.windows.Repay(frame)) return true;
    switch (exchange.step) {
      case Step::kHead:
        return ReadHead(input, frame);
      case Step::kWholeBody:
        return ReadWholeBody(input, frame);
      case Step::kOnlyMessage:
        frame.kind = Kind::kData;
        frame.format = {exchange.request.media_type->content_type, exchange.request.compression};
        frame.body = std::move(exchange.body);
        exchange.step = Step::kHalfClose;
        return true;
      case Step::kStreamedBody:
        return ReadPiece(input, frame);
      case Step::kHalfClose:
        return HalfClose(frame);
      default:
        return false;
    }
  }

  bool BeginExchange(Buffer& input) {
    // Some clients send an empty line after a body.
    constexpr uint8_t kMostSkipped = 4;
    for (; skipped_ < kMostSkipped && (input.front().starts_with('\r') || input.front().starts_with('\n'));
         ++skipped_) {
      input.Skip(1);
    }
    if (input.empty()) return false;
    skipped_ = 0;
    exchange_ = std::make_unique<ServerExchange>(window_);
    ++id_;
    return true;
  }

  Result<bool> ReadHead(Buffer& input, Frame& frame) {
    ServerExchange& exchange = *exchange_;
    if (Result<bool> whole = exchange.reader->ReadHead(input); !whole.ok() || !*whole) return whole;
    ServerRequest& request = exchange.request = ServerRequest::Of(exchange.head(), routes_);
    exchange.keep_alive = exchange.head().keep_alive;
    const bool too_large = exchange.head().content_length.value_or(0) > max_body_size_;
    // The body of any other refused request is read, so that the connection can go on.
    if (!request.refusal.ok() && (request.expects_continue || too_large)) return Open(frame);
    if (too_large && request.form != Form::kStreamedRoute) return TooLarge();
    exchange.owes_continue = request.expects_continue && input.empty();
    if (request.form == Form::kStreamedRoute) return Open(frame);
    exchange.step = Step::kWholeBody;
    return ReadWholeBody(input, frame);
  }

  Status TooLarge() const {
    return HttpFault(413, fmt::format("the body is over max_packet_size, {} bytes", max_body_size_));
  }

  Result<bool> ReadWholeBody(Buffer& input, Frame& frame) {
    ServerExchange& exchange = *exchange_;
    const size_t before = exchange.body.size();
    if (Status status = exchange.reader->ReadBody(input, exchange.body, max_body_size_ + 1); !status.ok())
      return status;
    if (exchange.body.size() > max_body_size_) return TooLarge();
    exchange.body_advanced = exchange.body.size() / kBodyStep != before / kBodyStep;
    return exchange.reader->done() && Open(frame);
  }

  // Makes `frame` the request's first.
  bool Open(Frame& frame) {
    ServerExchange& exchange = *exchange_;
    ServerRequest& request = exchange.request;
    request.Describe(exchange.head(), frame);
    exchange.step = Step::kWait;
    if (!request.refusal.ok()) {
      request.form = Form::kCall;
      exchange.owes_continue = false;
      frame.status = Status(request.refusal).WithAppCode(0);
    } else if (!exchange.streams()) {
      frame.body = std::move(exchange.body);
    } else {
      frame.kind = Kind::kOpen;
      frame.window = exchange.windows.size();
      frame.format.compression = Compression::kNone;
      frame.shape = request.form == Form::kEvents ? CallShape::kServerStream : CallShape::kBidiStream;
      exchange.step = exchange.reader->done() ? Step::kHalfClose : Step::kStreamedBody;
      if (request.form == Form::kEvents) exchange.step = Step::kOnlyMessage;
    }
    return true;
  }

  Result<bool> ReadPiece(Buffer& input, Frame& frame) {
    ServerExchange& exchange = *exchange_;
    Result<bool> decoded = exchange.windows.DecodePiece(*exchange.reader, input, max_body_size_, frame);
    if (!decoded.ok() || !exchange.reader->done()) return decoded;
    exchange.step = Step::kHalfClose;
    return *decoded || HalfClose(frame);
  }

  bool HalfClose(Frame& frame) {
    frame.kind = Kind::kClose;
    exchange_->step = Step::kWait;
    return true;
  }

  // Responses.

  Status Answer(Frame& frame, Buffer& output) {
    ServerExchange& exchange = *exchange_;
    if (frame.kind == Kind::kWindow) {
      exchange.windows.OnConsumed(frame.window);
      return {};
    }
    if (!frame.attachment.empty()) return {StatusCode::kInternal, "HTTP cannot carry an attachment"};
    const bool last = frame.kind != Kind::kData && (frame.kind != Kind::kOpen || !frame.status.ok());
    if (frame.kind == Kind::kReset && frame.status.ok())
      frame.status = {StatusCode::kCancelled, "the stream was reset"};
    // What is left of the request would be taken for the next one.
    if (last && !exchange.reader->done()) exchange.keep_alive = false;

    Status status;
    if (exchange.writer) {
      status = ContinueStream(frame, output);
    } else if (!frame.status.ok()) {
      status = WriteFailure(HttpStatusFor(frame.status), frame.status, frame, output);
    } else if (frame.kind == Kind::kUnary) {
      status = WriteWhole(frame, output);
    } else {
      status = BeginStream(frame, output);
    }
    if (!last || !status.ok()) return status;
    state_.retiring = !exchange.keep_alive;
    state_.drops_input = !exchange.reader->done();
    exchange_.reset();
    return {};
  }

  int HttpStatusFor(const Status& failure) const {
    if (const Status& refusal = exchange_->request.refusal; !refusal.ok()) return refusal.app_code();
    const bool stalled = failure.wire_code() == wire_code::kStreamReadTimeout && !exchange_->reader->done();
    if (stalled) return 408;
    const bool unreadable =
        failure.wire_code() == wire_code::kServerDecode || failure.wire_code() == wire_code::kStreamTooLarge;
    return unreadable && failure.code() == StatusCode::kResourceExhausted ? 413 : HttpStatusOf(failure);
  }

  // Starts `head`, and returns whether a response with this status has a body.
  Result<bool> BeginHead(const Frame& frame, Buffer& head) const {
    if (!exchange_->request.is_route()) {
      WriteStatusLine(200, head);
      if (!frame.metadata.empty()) WriteCallMetadata(frame.metadata, head);
      return true;
    }
    const int http_status = ParseDecimal<int>(frame.metadata.Find(kStatusKey).value_or("200")).value_or(0);
    if (http_status < 200 || http_status > 599) {
      return Status(StatusCode::kInternal, "the status of a response must be from 200 to 599");
    }
    WriteStatusLine(http_status, head);
    if (Status status = WritePlainMetadata(frame.metadata, head); !status.ok()) return OwnFault(status);
    const bool has_body = http_status != 204 && http_status != 304;
    // A browser would guess otherwise, and might take a peer's text for a page.
    if (has_body && !frame.metadata.Find(":content-type"))
      WriteHeader("content-type", "application/octet-stream", head);
    return has_body;
  }

  Status EndHead(HttpBodyWriter writer, Buffer& head, Buffer& output) {
    ServerExchange& exchange = *exchange_;
    writer.Announce(head);
    if (exchange.head().verb == "HEAD") writer = {};
    const bool keep_alive = exchange.keep_alive && !draining_ && writer.framing() != Framing::kUntilClose;
    if (!keep_alive || exchange.head().is_http10) WriteHeader("connection", keep_alive ? "keep-alive" : "close", head);
    if (Status status = SendHead(head, output); !status.ok()) return OwnFault(status);
    exchange.keep_alive = keep_alive;
    exchange.writer = writer;
    return {};
  }

  Status EndWithBody(Buffer& head, Buffer& body, Buffer& output) {
    if (Status status = EndHead(HttpBodyWriter(Framing::kLength, body.size()), head, output); !status.ok())
      return status;
    return exchange_->writer->Write(std::move(body), output);
  }

  Status WriteWhole(Frame& frame, Buffer& output) {
    const ServerExchange& exchange = *exchange_;
    frame.metadata.AddAll(frame.trailers);
    Buffer head;
    const Result<bool> has_body = BeginHead(frame, head);
    if (!has_body.ok()) return has_body.status();
    if (!*has_body) return EndHead({}, head, output);
    if (!exchange.request.is_route()) WriteHeader("content-type", exchange.request.media_type->name, head);
    if (frame.format.compression != Compression::kNone) {
      const std::string_view encoding = ContentEncodingOf(frame.format.compression);
      const std::string_view accepted =
          exchange.head()
              .headers.Find("accept-encoding")
              .value_or(frame.format.compression == exchange.request.compression ? "*" : "");
      if (ListHas(accepted, encoding) || ListHas(accepted, "*")) {
        WriteHeader("content-encoding", encoding, head);
      } else if (Status status = Uncompress(frame); !status.ok()) {
        return status;
      }
    }
    // A route for HEAD gives the length of a body that it need not make.
    if (const std::optional<uint64_t> length = exchange.head().verb == "HEAD" ? GivenLength(frame) : std::nullopt) {
      return EndHead(HttpBodyWriter(Framing::kLength, *length), head, output);
    }
    return EndWithBody(head, frame.body, output);
  }

  Status WriteFailure(int http_status, const Status& failure, const Frame& frame, Buffer& output) {
    Buffer head;
    WriteStatusLine(http_status, head);
    WriteHeader("content-type", "application/json", head);
    WriteHeader("x-content-type-options", "nosniff", head);
    if (http_status == 405) WriteHeader("allow", routes_->VerbsAt(exchange_->request.path), head);
    WriteFailureHeaders(failure, head);
    WriteCallMetadata(frame.metadata, head);
    Buffer body(StatusToJson(failure, frame.trailers) + '\n');
    return EndWithBody(head, body, output);
  }

  static std::optional<uint64_t> GivenLength(const Frame& frame) {
    const std::optional<int64_t> length = ParseDecimal<int64_t>(frame.metadata.Find(kLengthKey).value_or(""));
    return length && *length >= 0 ? std::optional<uint64_t>(*length) : std::nullopt;
  }

  static Status Uncompress(Frame& frame) { return Decompress(frame.body, frame.format, INT32_MAX); }

  Status BeginStream(Frame& frame, Buffer& output) {
    const ServerExchange& exchange = *exchange_;
    Buffer head;
    const Result<bool> has_body = BeginHead(frame, head);
    if (!has_body.ok()) return has_body.status();
    HttpBodyWriter writer(exchange.head().is_http10 ? Framing::kUntilClose : Framing::kChunked);
    if (exchange.request.form == Form::kEvents) {
      WriteHeader("content-type", kEventStreamType, head);
      WriteHeader("cache-control", "no-cache", head);
    } else if (const std::optional<uint64_t> length = GivenLength(frame)) {
      writer = HttpBodyWriter(Framing::kLength, *length);
    }
    if (Status status = EndHead(*has_body ? writer : HttpBodyWriter(), head, output); !status.ok()) return status;
    return ContinueStream(frame, output);
  }

  Status ContinueStream(Frame& frame, Buffer& output) {
    ServerExchange& exchange = *exchange_;
    HttpBodyWriter& writer = *exchange.writer;
    const bool events = exchange.request.form == Form::kEvents;
    if (frame.kind == Kind::kOpen) return {};
    if (frame.kind == Kind::kData) {
      exchange.windows.OnEncoded(frame.body.size());
      if (Status status = Uncompress(frame); !status.ok()) return status;
      return writer.Write(
          events ? MessageEvent(frame.body, exchange.request.media_type->content_type) : std::move(frame.body), output);
    }
    if (events) std::ignore = writer.Write(LastEvent(frame.status, frame.trailers), output);
    // A plain body has no way to tell of a failure but to break off.
    if ((!events && !frame.status.ok()) || !writer.End(output).ok()) exchange.keep_alive = false;
    return {};
  }

  bool draining_ = false;
  uint8_t skipped_ = 0;
  const size_t max_body_size_;
  const HttpRouteTable* const routes_;
  const uint32_t window_;
  uint32_t id_ = 0;
  std::unique_ptr<ServerExchange> exchange_;
};

}  // namespace
}  // namespace internal

std::unique_ptr<Codec> HttpProtocol::NewServerCodec(const CodecOptions& options) const {
  return std::make_unique<internal::HttpServerCodec>(options);
}

}  // namespace trpc
