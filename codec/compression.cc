#include "trpc/codec/compression.h"

#include <fmt/core.h>

#include <optional>
#include <string_view>
#include <utility>

#include "trpc/codec/internal/compressors.h"

namespace trpc {
namespace {

using internal::CodingResult;

struct Compressor {
  std::string_view name;
  CodingResult (*compress)(Buffer& in, Buffer& out);
  CodingResult (*decompress)(Buffer& in, size_t max_size, Buffer& out);
};

std::optional<Compressor> FindCompressor(BodyFormat format) {
  using namespace internal;
  switch (format.compression) {
    case Compression::kGzip:
      return Compressor{"gzip", CompressGzip, DecompressGzip};
    case Compression::kZlib:
      return Compressor{"zlib", CompressZlib, DecompressZlib};
    case Compression::kSnappy:
      return FindCompressor({.compression = format.framed ? Compression::kSnappyFramed : Compression::kSnappyBlock});
    case Compression::kSnappyFramed:
      return Compressor{"framed snappy", CompressSnappyFramed, DecompressSnappyFramed};
    case Compression::kSnappyBlock:
      return Compressor{"snappy", CompressSnappyBlock, DecompressSnappyBlock};
    case Compression::kLz4Frame:
      return Compressor{"LZ4 frame", CompressLz4Frame, DecompressLz4Frame};
    case Compression::kLz4Block:
      return Compressor{"LZ4 block", CompressLz4Block, DecompressLz4Block};
    default:
      return std::nullopt;
  }
}

Status Unknown(Compression compression) {
  return {StatusCode::kInvalidArgument, fmt::format("unknown content encoding {}", static_cast<int>(compression))};
}

}  // namespace

Status Compress(Buffer& body, BodyFormat format) {
  if (format.compression == Compression::kNone) return {};
  const std::optional<Compressor> compressor = FindCompressor(format);
  if (!compressor) return Unknown(format.compression);
  Buffer in = std::exchange(body, {});
  const size_t size = in.size();
  if (compressor->compress(in, body) != CodingResult::kDone) {
    body.Clear();
    return {StatusCode::kResourceExhausted, fmt::format("cannot compress {} bytes as {}", size, compressor->name)};
  }
  // Room was reserved for the worst case, and the body may wait long in a queue.
  body.Compact();
  return {};
}

Status Decompress(Buffer& body, BodyFormat& format, size_t max_size) {
  if (format.compression == Compression::kNone) return {};
  // Only tRPC-Go leaves an empty message uncompressed, and it expects a framed answer.
  if (format.compression == Compression::kSnappy) format.framed = body.empty() || internal::IsSnappyFramed(body);
  const std::optional<Compressor> compressor = FindCompressor(format);
  if (!compressor) return Unknown(format.compression);
  if (body.empty()) return {};
  Buffer in = std::exchange(body, {});
  const CodingResult outcome = compressor->decompress(in, max_size, body);
  if (outcome == CodingResult::kDone) return {};
  body.Clear();
  if (outcome == CodingResult::kCorrupt) {
    return {StatusCode::kInvalidArgument, fmt::format("the body is not valid {} data", compressor->name)};
  }
  if (outcome == CodingResult::kTooLarge) {
    return {StatusCode::kResourceExhausted,
            fmt::format("the body decompresses to over the limit of {} bytes (max_packet_size)", max_size)};
  }
  return {StatusCode::kResourceExhausted, fmt::format("no memory to decompress {} data", compressor->name)};
}

}  // namespace trpc
