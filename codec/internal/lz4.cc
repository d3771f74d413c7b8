#include <lz4.h>
#include <lz4frame.h>

#include <memory>
#include <optional>

#include "trpc/codec/internal/compressors.h"
#include "trpc/codec/internal/flatten.h"

namespace trpc::internal {
namespace {

// What a block decompresses to, which it does not state, by adding up its sequences. Each is a token with two 4-bit
// lengths, the literals, and, in all but the last, a 2-byte offset to a match.
std::optional<size_t> MeasureBlock(std::string_view block) {
  constexpr size_t kOffsetSize = 2;
  constexpr size_t kShortestMatch = 4;
  size_t at = 0;
  // A length of 15 goes on in the next bytes, up to the first that is not 255.
  const auto extend = [&](size_t length) {
    for (bool more = length == 15; more && at < block.size();) {
      const auto byte = static_cast<uint8_t>(block[at++]);
      length += byte;
      more = byte == 255;
    }
    return length;
  };
  for (size_t size = 0; at < block.size();) {
    const auto token = static_cast<uint8_t>(block[at++]);
    const size_t literals = extend(token >> 4);
    size += literals;
    at += literals;
    if (at == block.size()) return size;
    at += kOffsetSize;
    size += kShortestMatch + extend(token & 15);
  }
  return std::nullopt;
}

}  // namespace

CodingResult CompressLz4Frame(Buffer& in, Buffer& out) {
  LZ4F_preferences_t preferences{};
  preferences.frameInfo.blockMode = LZ4F_blockIndependent;
  const std::string_view bytes = Flatten(in);
  const std::span<char> room = out.Reserve(LZ4F_compressFrameBound(bytes.size(), &preferences));
  const size_t size = LZ4F_compressFrame(room.data(), room.size(), bytes.data(), bytes.size(), &preferences);
  if (LZ4F_isError(size) != 0) return CodingResult::kOutOfMemory;
  out.Commit(size);
  return CodingResult::kDone;
}

CodingResult DecompressLz4Frame(Buffer& in, size_t max_size, Buffer& out) {
  LZ4F_dctx* context = nullptr;
  if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)) != 0) return CodingResult::kOutOfMemory;
  const std::unique_ptr<LZ4F_dctx, decltype(&LZ4F_freeDecompressionContext)> owner(context,
                                                                                   LZ4F_freeDecompressionContext);
  const size_t guess = 4 * in.size();
  while (true) {
    const std::span<char> room = NextRoom(out, guess, max_size);
    const std::string_view piece = in.empty() ? "" : in.front();
    size_t read = piece.size();
    size_t written = room.size();
    const size_t wanted = LZ4F_decompress(context, room.data(), &written, piece.data(), &read, nullptr);
    if (LZ4F_isError(wanted) != 0) return CodingResult::kCorrupt;
    in.Skip(read);
    out.Commit(written);
    if (out.size() > max_size) return CodingResult::kTooLarge;
    if (wanted == 0 && in.empty()) return CodingResult::kDone;
    if (read == 0 && written == 0) return CodingResult::kCorrupt;
  }
}

CodingResult CompressLz4Block(Buffer& in, Buffer& out) {
  if (in.size() > LZ4_MAX_INPUT_SIZE) return CodingResult::kTooLarge;
  const auto size = static_cast<int>(in.size());
  const int bound = LZ4_compressBound(size);
  char* const room = out.Reserve(static_cast<size_t>(bound)).data();
  // Cannot fail with that much room.
  const char* bytes = Flatten(in).data();
  out.Commit(static_cast<size_t>(LZ4_compress_default(bytes, room, size, bound)));
  return CodingResult::kDone;
}

CodingResult DecompressLz4Block(Buffer& in, size_t max_size, Buffer& out) {
  const std::string_view block = Flatten(in);
  const std::optional<size_t> size = MeasureBlock(block);
  if (!size) return CodingResult::kCorrupt;
  if (*size > max_size || std::max(*size, block.size()) > LZ4_MAX_INPUT_SIZE) return CodingResult::kTooLarge;
  const auto expected = static_cast<int>(*size);
  if (LZ4_decompress_safe(block.data(), out.Reserve(*size).data(), static_cast<int>(block.size()), expected) !=
      expected) {
    return CodingResult::kCorrupt;
  }
  out.Commit(*size);
  return CodingResult::kDone;
}

}  // namespace trpc::internal
