// The only file that includes Beast's parser, which is slow to compile.

#include "trpc/codec/http/internal/message_reader.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <limits>
#include <utility>

namespace trpc::internal {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

// Of a chunk's size with its extensions, and of the trailer.
constexpr size_t kMaxFramingSize = size_t{8} << 10;
constexpr size_t kNowhere = std::string_view::npos;

// Past the first empty line whose line feed is at or after `from`. A bare line feed counts, to be refused at once.
size_t FindEndOfHead(std::string_view text, size_t from) {
  for (size_t at = text.find('\n', from); at != kNowhere; at = text.find('\n', at + 1)) {
    const std::string_view before = text.substr(0, at);
    if (before.ends_with("\n\r") || !before.ends_with('\r')) return at + 1;
  }
  return kNowhere;
}

// `head` ends with a line feed.
bool HasFoldedLine(std::string_view head) {
  for (size_t at = head.find('\n') + 1; at < head.size(); at = head.find('\n', at) + 1) {
    if (head[at] == ' ' || head[at] == '\t') return true;
  }
  return false;
}

Status HeadTooLarge(std::string_view head) {
  const bool in_first_line = head.substr(0, kMaxHttpHeadSize).find('\n') == kNowhere;
  return HttpFault(in_first_line ? 414 : 431,
                   fmt::format("the {} over {} bytes", in_first_line ? "URL is" : "headers are", kMaxHttpHeadSize));
}

// Beast is given a head only once it is whole, and a chunk's framing a line at a time, so that neither the verdict nor
// the time taken depends on how the bytes are split.
template <bool kIsRequest>
class BeastReader final : public HttpReader, http::basic_parser<kIsRequest> {
  using Parser = http::basic_parser<kIsRequest>;

 public:
  explicit BeastReader(bool skips_body) {
    Parser::header_limit(kMaxHttpHeadSize);
    Parser::body_limit(std::numeric_limits<uint64_t>::max());
    Parser::skip(skips_body);
  }

  Result<bool> ReadHead(Buffer& input) override {
    while (!input.empty()) {
      const size_t before = pending_.size();
      std::string_view text = input.front().substr(0, kMaxHttpHeadSize + 1 - before);
      size_t end = before == 0 ? FindEndOfHead(text, 0) : kNowhere;
      if (end == kNowhere) {
        text = pending_.append(text);
        end = FindEndOfHead(text, before);
      }
      head_size_ = std::min(end, text.size());
      if (head_size_ > kMaxHttpHeadSize) return HeadTooLarge(text);
      if (end == kNowhere) {
        input.Skip(text.size() - before);
        continue;
      }
      if (Status status = ParseHead(text.substr(0, end)); !status.ok()) return status;
      input.Skip(end - before);
      if (before != 0) std::string().swap(pending_);
      return true;
    }
    return false;
  }

  Result<std::string_view> PeekBody(Buffer& input) override {
    while (peeked_ == 0 && !parsed_ && !input.empty()) {
      const bool in_framing = Parser::chunked() && chunk_left_ == 0;
      if (Status status = in_framing ? ReadFraming(input) : PassData(input); !status.ok()) return status;
    }
    return input.front().substr(0, peeked_);
  }

  void EndInput() override { parsed_ |= Parser::is_header_done() && Parser::need_eof(); }

 private:
  size_t Put(std::string_view text, beast::error_code& error) {
    return Parser::put(boost::asio::const_buffer(text.data(), text.size()), error);
  }

  Status ParseHead(std::string_view text) {
    // Beast joins such a line to the one before, where a proxy in front may have seen a header.
    if (kIsRequest && HasFoldedLine(text)) return HttpFault(400, "a header is folded over several lines");
    beast::error_code error;
    Put(text, error);
    if (!fault_.ok()) return std::move(fault_);
    if (error) {
      const std::string_view line = text.substr(0, text.find('\n'));
      if (error == http::error::bad_version && line.find("HTTP/") != kNowhere && line.find("HTTP/1.") == kNowhere) {
        return HttpFault(505, "only HTTP/1.0 and HTTP/1.1 are spoken here");
      }
      return HttpFault(400, fmt::format("the head is not valid HTTP: {}", error.message()));
    }
    head_.keep_alive = Parser::keep_alive();
    head_.has_body = !parsed_;
    if (const auto length = Parser::content_length()) head_.content_length = *length;
    return {};
  }

  // Sets `peeked_`.
  Status PassData(const Buffer& input) {
    beast::error_code error;
    Put(input.front(), error);
    return error ? BadChunk(error) : Status();
  }

  Status ReadFraming(Buffer& input) {
    const size_t line_feed = input.front().find('\n');
    const std::string_view piece = input.front().substr(0, line_feed == kNowhere ? kNowhere : line_feed + 1);
    if (pending_.size() + piece.size() > kMaxFramingSize) {
      return HttpFault(400, fmt::format("a chunk's extensions or trailer are over {} bytes", kMaxFramingSize));
    }
    pending_.append(piece);
    input.Skip(piece.size());
    if (line_feed == kNowhere) return {};
    if (!pending_.ends_with("\r\n")) return BadChunk(http::error::bad_line_ending);
    beast::error_code error;
    pending_.erase(0, Put(pending_, error));
    if (error == http::error::need_more) return {};
    return error || !pending_.empty() ? BadChunk(error ? error : http::error::bad_chunk) : Status();
  }

  static Status BadChunk(const beast::error_code& error) {
    return HttpFault(400, fmt::format("the chunked body is not valid: {}", error.message()));
  }

  // Beast takes a request with any other coding to have no body, where a proxy in front may think otherwise.
  Status CheckTransferEncoding(beast::string_view value) const {
    if (head_.is_http10) return HttpFault(400, "HTTP/1.0 has no Transfer-Encoding");
    if (beast::iequals(value, "chunked")) return {};
    return HttpFault(Parser::chunked() ? 501 : 400, "the only Transfer-Encoding supported is chunked");
  }

  void on_request_impl(http::verb /*known*/, beast::string_view verb, beast::string_view target, int version,
                       beast::error_code& /*error*/) override {
    head_.verb.append(verb.data(), verb.size());
    head_.target.append(target.data(), target.size());
    head_.is_http10 = version == 10;
  }
  void on_response_impl(int status, beast::string_view /*reason*/, int version, beast::error_code& /*error*/) override {
    head_.status = status;
    head_.is_http10 = version == 10;
  }
  void on_field_impl(http::field field, beast::string_view name, beast::string_view value,
                     beast::error_code& error) override {
    // A trailer's fields are dropped.
    if (Parser::is_header_done()) return;
    if (++header_count_ > kMaxHttpHeaders) {
      fault_ = HttpFault(431, fmt::format("there are over {} headers", kMaxHttpHeaders));
    } else if (field == http::field::transfer_encoding) {
      fault_ = CheckTransferEncoding(value);
    }
    if (!fault_.ok()) error = http::error::bad_field;
    HttpHead::Text lower(name.data(), name.size());
    for (char& c : lower) c = absl::ascii_tolower(c);
    head_.headers.Add(lower, {value.data(), value.size()});
  }
  void on_header_impl(beast::error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, beast::error_code& /*error*/) override {}
  size_t on_body_impl(beast::string_view body, beast::error_code& /*error*/) override { return peeked_ = body.size(); }
  void on_chunk_header_impl(uint64_t size, beast::string_view extensions, beast::error_code& error) override {
    // Beast allows one within quotes, where a proxy may see the end of the line.
    if (extensions.find('\n') != kNowhere) error = http::error::bad_chunk_extension;
    chunk_left_ = size;
  }
  size_t on_chunk_body_impl(uint64_t /*left*/, beast::string_view body, beast::error_code& /*error*/) override {
    chunk_left_ -= body.size();
    return peeked_ = body.size();
  }
  void on_finish_impl(beast::error_code& /*error*/) override { parsed_ = true; }

  std::string pending_;  // The start of a head, or of a chunk's framing.
  uint64_t chunk_left_ = 0;
  size_t header_count_ = 0;
  Status fault_;
};

}  // namespace

Status HttpFault(int http_status, std::string message) {
  StatusCode code = StatusCode::kInvalidArgument;
  if (http_status == 404) code = StatusCode::kNotFound;
  if (http_status == 408) code = StatusCode::kDeadlineExceeded;
  if (http_status == 413 || http_status == 414 || http_status == 431) code = StatusCode::kResourceExhausted;
  if (http_status == 405 || http_status > 500) code = StatusCode::kUnimplemented;
  return Status(code, std::move(message)).WithAppCode(http_status);
}

std::unique_ptr<HttpReader> HttpReader::ForRequest() { return std::make_unique<BeastReader<true>>(false); }

std::unique_ptr<HttpReader> HttpReader::ForResponse(bool to_head) {
  return std::make_unique<BeastReader<false>>(to_head);
}

Status HttpReader::ReadBody(Buffer& input, Buffer& body, size_t enough) {
  while (body.size() < enough) {
    Result<std::string_view> piece = PeekBody(input);
    if (!piece.ok()) return std::move(piece).status();
    const size_t size = std::min(piece->size(), enough - body.size());
    if (size == 0) break;
    peeked_ -= size;
    if (body.empty()) {
      input.TakeInto(size, body);
    } else {
      // Small pieces are copied, or each would cost a slice and keep a block alive.
      body.Append(input.Take(size));
    }
  }
  return {};
}

}  // namespace trpc::internal
