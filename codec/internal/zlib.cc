#define ZLIB_CONST
#include <zlib.h>

#include <memory>

#include "trpc/codec/internal/compressors.h"

namespace trpc::internal {
namespace {

constexpr int kZlibWindow = MAX_WBITS;
constexpr int kGzipWindow = MAX_WBITS + 16;
constexpr int kDefaultMemoryLevel = 8;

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

CodingResult Deflate(int window, Buffer& in, Buffer& out) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window, kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) !=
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

CodingResult Inflate(int window, Buffer& in, size_t max_size, Buffer& out) {
  z_stream stream{};
  if (inflateInit2(&stream, window) != Z_OK) return CodingResult::kOutOfMemory;
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  const size_t guess = 4 * in.size();
  while (true) {
    int result = Advance(stream, in, NextRoom(out, guess, max_size), out,
                         [&](bool /*last*/) { return inflate(&stream, Z_NO_FLUSH); });
    if (out.size() > max_size) return CodingResult::kTooLarge;
    if (result == Z_STREAM_END && in.empty()) return CodingResult::kDone;
    // A gzip file is a series of members.
    if (result == Z_STREAM_END && window == kGzipWindow) result = inflateReset(&stream);
    if (result != Z_OK) return result == Z_MEM_ERROR ? CodingResult::kOutOfMemory : CodingResult::kCorrupt;
  }
}

}  // namespace

CodingResult CompressGzip(Buffer& in, Buffer& out) { return Deflate(kGzipWindow, in, out); }
CodingResult DecompressGzip(Buffer& in, size_t max_size, Buffer& out) {
  return Inflate(kGzipWindow, in, max_size, out);
}
CodingResult CompressZlib(Buffer& in, Buffer& out) { return Deflate(kZlibWindow, in, out); }
CodingResult DecompressZlib(Buffer& in, size_t max_size, Buffer& out) {
  return Inflate(kZlibWindow, in, max_size, out);
}

}  // namespace trpc::internal
