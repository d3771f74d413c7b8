#include "trpc/codec/http/internal/message_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/beast/http/status.hpp>
#include <charconv>
#include <utility>

#include "trpc/codec/http/internal/message_reader.h"

namespace trpc::internal {
namespace {

void WriteNumber(int64_t number, int base, Buffer& output) {
  std::array<char, 20> digits;
  output.Append({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number, base).ptr});
}

}  // namespace

void WriteStatusLine(int http_status, Buffer& head) {
  namespace http = boost::beast::http;
  constexpr size_t kUsualSize = 200;
  head.Reserve(kUsualSize);
  head.Append("HTTP/1.1 ");
  WriteNumber(http_status, 10, head);
  head.Append(" ");
  if (const http::status known = http::int_to_status(static_cast<unsigned>(http_status));
      known != http::status::unknown) {
    const auto reason = http::obsolete_reason(known);
    head.Append({reason.data(), reason.size()});
  }
  head.Append("\r\n");
}

void WriteHeader(std::string_view name, int64_t value, Buffer& head) {
  head.Append(name);
  head.Append(": ");
  WriteNumber(value, 10, head);
  head.Append("\r\n");
}

Status SendHead(Buffer& head, Buffer& output) {
  head.Append("\r\n");
  if (head.size() > kMaxHttpHeadSize) {
    return {StatusCode::kResourceExhausted, fmt::format("the headers are over {} bytes", kMaxHttpHeadSize)};
  }
  output.Append(std::move(head));
  return {};
}

void HttpBodyWriter::Announce(Buffer& head) const {
  if (framing_ == Framing::kLength) WriteHeader("content-length", static_cast<int64_t>(left_), head);
  if (framing_ == Framing::kChunked) WriteHeader("transfer-encoding", "chunked", head);
}

Status HttpBodyWriter::Write(Buffer piece, Buffer& output) {
  // An empty chunk would end the body.
  if (piece.empty() || framing_ == Framing::kDropped) return {};
  if (framing_ == Framing::kLength) {
    if (piece.size() > left_) return {StatusCode::kInvalidArgument, "the body is longer than its Content-Length"};
    left_ -= piece.size();
  }
  if (framing_ == Framing::kChunked) {
    WriteNumber(static_cast<int64_t>(piece.size()), 16, output);
    output.Append("\r\n");
  }
  output.Append(std::move(piece));
  if (framing_ == Framing::kChunked) output.Append("\r\n");
  return {};
}

Status HttpBodyWriter::End(Buffer& output) const {
  if (framing_ == Framing::kLength && left_ > 0) {
    return {StatusCode::kInvalidArgument, "the body is shorter than its Content-Length"};
  }
  if (framing_ == Framing::kChunked) output.Append("0\r\n\r\n");
  return {};
}

}  // namespace trpc::internal
