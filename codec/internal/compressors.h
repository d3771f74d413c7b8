#pragma once

// One pair of functions for each compression. Each writes to `out`, which is empty, and may consume or rearrange `in`.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "trpc/runtime/buffer.h"

namespace trpc::internal {

enum class CodingResult : uint8_t { kDone, kCorrupt, kTooLarge, kOutOfMemory };

CodingResult CompressGzip(Buffer& in, Buffer& out);
CodingResult DecompressGzip(Buffer& in, size_t max_size, Buffer& out);

CodingResult CompressZlib(Buffer& in, Buffer& out);
CodingResult DecompressZlib(Buffer& in, size_t max_size, Buffer& out);

CodingResult CompressSnappyBlock(Buffer& in, Buffer& out);
CodingResult DecompressSnappyBlock(Buffer& in, size_t max_size, Buffer& out);

// No valid block starts as a framed stream does.
bool IsSnappyFramed(const Buffer& in);
CodingResult CompressSnappyFramed(Buffer& in, Buffer& out);
CodingResult DecompressSnappyFramed(Buffer& in, size_t max_size, Buffer& out);

CodingResult CompressLz4Frame(Buffer& in, Buffer& out);
CodingResult DecompressLz4Frame(Buffer& in, size_t max_size, Buffer& out);

CodingResult CompressLz4Block(Buffer& in, Buffer& out);
CodingResult DecompressLz4Block(Buffer& in, size_t max_size, Buffer& out);

// Room for the next piece of an output of unknown size, which is within `max_size` so far. It reaches at most one byte
// further: enough to tell that the limit is passed. An empty `out` starts with about `guess` bytes.
inline std::span<char> NextRoom(Buffer& out, size_t guess, size_t max_size) {
  const size_t allowed = std::min(max_size - out.size(), Buffer::kMaxBlockSize - 1) + 1;
  const std::span<char> room = out.Reserve(out.empty() ? std::min(guess, allowed) : 1);
  return room.first(std::min(room.size(), allowed));
}

}  // namespace trpc::internal
