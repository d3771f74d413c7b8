// Snappy's blocks, and its framing format, which the library lacks: a series of chunks, each a type byte, a 24-bit
// little-endian size and that many bytes. A data chunk starts with the masked CRC-32C of what it decompresses to.

#include <snappy.h>

#include <array>
#include <bit>
#include <boost/crc.hpp>
#include <boost/endian/conversion.hpp>
#include <cstring>

#include "trpc/codec/internal/compressors.h"
#include "trpc/codec/internal/flatten.h"

namespace trpc::internal {
namespace {

constexpr std::string_view kStreamIdentifier("\xff\x06\x00\x00sNaPpY", 10);
constexpr uint8_t kCompressedChunk = 0x00;
constexpr uint8_t kUncompressedChunk = 0x01;
constexpr uint8_t kFirstSkippableChunk = 0x80;
constexpr uint8_t kIdentifierChunk = 0xff;
constexpr size_t kChunkHeaderSize = 4;
constexpr size_t kChecksumSize = 4;
constexpr size_t kMaxChunkContents = 65536;

uint32_t Load32(std::string_view bytes) {
  return boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(bytes.data()));
}
void Store32(char* at, uint32_t value) { boost::endian::store_little_u32(reinterpret_cast<unsigned char*>(at), value); }

uint32_t Checksum(std::string_view bytes) {
  boost::crc_optimal<32, 0x1edc6f41, 0xffffffff, 0xffffffff, true, true> crc32c;
  crc32c.process_bytes(bytes.data(), bytes.size());
  return std::rotr(static_cast<uint32_t>(crc32c.checksum()), 15) + 0xa282ead8;
}

// Appends a block's contents to `out`, in one piece that `contents` is set to.
CodingResult AppendBlock(std::string_view block, size_t max_size, Buffer& out, std::string_view& contents) {
  // The densest element is a copy of 64 bytes written in 3, so a longer claim is false and gets no memory.
  constexpr size_t kBestRatio = 22;
  size_t size = 0;
  if (!snappy::GetUncompressedLength(block.data(), block.size(), &size)) return CodingResult::kCorrupt;
  if (size > max_size - out.size()) return CodingResult::kTooLarge;
  if (size / kBestRatio > block.size()) return CodingResult::kCorrupt;
  char* const room = out.Reserve(size).data();
  if (!snappy::RawUncompress(block.data(), block.size(), room)) return CodingResult::kCorrupt;
  out.Commit(size);
  contents = {room, size};
  return CodingResult::kDone;
}

CodingResult AppendDataChunk(uint8_t type, std::string_view chunk, size_t max_size, Buffer& out) {
  if (chunk.size() < kChecksumSize) return CodingResult::kCorrupt;
  std::string_view contents = chunk.substr(kChecksumSize);
  if (type == kCompressedChunk) {
    if (const CodingResult outcome = AppendBlock(contents, max_size, out, contents); outcome != CodingResult::kDone)
      return outcome;
  } else {
    if (contents.size() > max_size - out.size()) return CodingResult::kTooLarge;
    out.Append(contents);
  }
  const bool sound = contents.size() <= kMaxChunkContents && Checksum(contents) == Load32(chunk);
  return sound ? CodingResult::kDone : CodingResult::kCorrupt;
}

}  // namespace

CodingResult CompressSnappyBlock(Buffer& in, Buffer& out) {
  if (in.size() > UINT32_MAX) return CodingResult::kTooLarge;
  const std::string_view bytes = Flatten(in);
  size_t size = 0;
  snappy::RawCompress(bytes.data(), bytes.size(), out.Reserve(snappy::MaxCompressedLength(bytes.size())).data(), &size);
  out.Commit(size);
  return CodingResult::kDone;
}

CodingResult DecompressSnappyBlock(Buffer& in, size_t max_size, Buffer& out) {
  std::string_view contents;
  return AppendBlock(Flatten(in), max_size, out, contents);
}

bool IsSnappyFramed(const Buffer& in) {
  std::array<char, kStreamIdentifier.size()> scratch{};
  return in.size() >= scratch.size() && in.Peek(scratch) == kStreamIdentifier;
}

CodingResult CompressSnappyFramed(Buffer& in, Buffer& out) {
  out.Append(kStreamIdentifier);
  while (!in.empty()) {
    Buffer piece = in.Take(std::min(in.size(), kMaxChunkContents));
    const std::string_view contents = Flatten(piece);
    constexpr size_t kPrefixSize = kChunkHeaderSize + kChecksumSize;
    char* const chunk = out.Reserve(kPrefixSize + snappy::MaxCompressedLength(contents.size())).data();
    uint8_t type = kCompressedChunk;
    size_t size = 0;
    snappy::RawCompress(contents.data(), contents.size(), chunk + kPrefixSize, &size);
    if (size >= contents.size()) {
      type = kUncompressedChunk;
      size = contents.size();
      std::memcpy(chunk + kPrefixSize, contents.data(), size);
    }
    Store32(chunk, static_cast<uint32_t>((kChecksumSize + size) << 8 | type));
    Store32(chunk + kChunkHeaderSize, Checksum(contents));
    out.Commit(kPrefixSize + size);
  }
  return CodingResult::kDone;
}

CodingResult DecompressSnappyFramed(Buffer& in, size_t max_size, Buffer& out) {
  if (!IsSnappyFramed(in)) return CodingResult::kCorrupt;
  for (std::string_view rest = Flatten(in); !rest.empty();) {
    if (rest.size() < kChunkHeaderSize) return CodingResult::kCorrupt;
    const auto type = static_cast<uint8_t>(rest.front());
    const size_t size = Load32(rest) >> 8;
    if (size > rest.size() - kChunkHeaderSize) return CodingResult::kCorrupt;
    if (type == kCompressedChunk || type == kUncompressedChunk) {
      const CodingResult outcome = AppendDataChunk(type, rest.substr(kChunkHeaderSize, size), max_size, out);
      if (outcome != CodingResult::kDone) return outcome;
    } else if (type < kFirstSkippableChunk || (type == kIdentifierChunk && !rest.starts_with(kStreamIdentifier))) {
      return CodingResult::kCorrupt;
    }
    rest.remove_prefix(kChunkHeaderSize + size);
  }
  return CodingResult::kDone;
}

}  // namespace trpc::internal
