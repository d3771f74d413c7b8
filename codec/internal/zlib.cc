#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <memory>

#include "trpc/codec/internal/compressors.h"

namespace trpc::internal {
namespace {

// What zlib's `windowBits` is increased by to choose the wrapper.
enum Wrapper : uint8_t { kZlibWrapper = 0, kGzipWrapper = 16 };

// Calls step(is_last_input) once with the next input and some room, and accounts for what it read and wrote.
template <typename Step>
int Advance(z_stream& stream, Buffer& in, std::span<char> room, Buffer& out, Step step) {
  const std::string_view piece = in.front().substr(0, Buffer::kMaxBlockSize);
  stream.next_in = reinterpret_cast<const Bytef*>(piece.data());
  stream.avail_in = static_cast<uInt>(piece.size());
  stream.next_out = reinterpret_cast<Bytef*>(room.data());
  stream.avail_out = static_cast<uInt>(room.size());
  const int result = step(piece.size() == in.size());
  in.Skip(piece.size() - stream.avail_in);
  out.Commit(room.size() - stream.avail_out);
  return result;
}

CodingResult Deflate(Wrapper wrapper, Buffer& in, Buffer& out) {
  // Making the default 256 KiB of tables costs more than compressing a small message does. These are as large as the
  // input can use, and the default from 16 KiB up.
  constexpr size_t kLookahead = 262;
  const int window = std::min(static_cast<int>(std::bit_width(in.size() + kLookahead)), MAX_WBITS);
  const int memory_level = std::min(window - 6, 8);
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window + wrapper, memory_level, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    return CodingResult::kOutOfMemory;
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> owner(&stream, deflateEnd);
  const size_t guess = in.size() / 2;
  int result = Z_OK;
  while (result == Z_OK) {
    result = Advance(stream, in, NextRoom(out, guess, SIZE_MAX), out,
                     [&](bool last) { return deflate(&stream, last ? Z_FINISH : Z_NO_FLUSH); });
  }
  return result == Z_STREAM_END ? CodingResult::kDone : CodingResult::kCorrupt;
}

CodingResult Inflate(Wrapper wrapper, Buffer& in, size_t max_size, Buffer& out) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + wrapper) != Z_OK) return CodingResult::kOutOfMemory;
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  const size_t guess = 4 * in.size();
  while (true) {
    int result = Advance(stream, in, NextRoom(out, guess, max_size), out,
                         [&](bool /*last*/) { return inflate(&stream, Z_NO_FLUSH); });
    if (out.size() > max_size) return CodingResult::kTooLarge;
    if (result == Z_STREAM_END && in.empty()) return CodingResult::kDone;
    // A gzip file is a series of members.
    if (result == Z_STREAM_END && wrapper == kGzipWrapper) result = inflateReset(&stream);
    if (result != Z_OK) return result == Z_MEM_ERROR ? CodingResult::kOutOfMemory : CodingResult::kCorrupt;
  }
}

}  // namespace

CodingResult CompressGzip(Buffer& in, Buffer& out) { return Deflate(kGzipWrapper, in, out); }
CodingResult DecompressGzip(Buffer& in, size_t max_size, Buffer& out) {
  return Inflate(kGzipWrapper, in, max_size, out);
}
CodingResult CompressZlib(Buffer& in, Buffer& out) { return Deflate(kZlibWrapper, in, out); }
CodingResult DecompressZlib(Buffer& in, size_t max_size, Buffer& out) {
  return Inflate(kZlibWrapper, in, max_size, out);
}

}  // namespace trpc::internal
